"""Values that hold substitutions, compiled once and resolved for each request."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.policy import cel, references, validation
from webhook.policy.references import Parts, Reference
from webhook.policy.shapes import Shape

# An author can change the first in an update, and we derive the value again. An admin can change the
# second, and that must not reach a running cluster. The other sources never change.
_AUTHORS = frozenset(("labels", "annotations", "volumeAt", "headImage", "rayVersion"))
_ADMINS = frozenset(("namespaceLabels", "namespaceAnnotations"))

_GROUPS = frozenset(("group", "taskGroup", "volumeAt"))

_SINCE_0_2 = frozenset(("rayVersion", "user", references.CEL))
"""Release 0.1.0 takes a record for damaged if a template has one of these."""

_BY_TYPE: dict[type, Shape] = {bool: Shape("boolean"), int: Shape("number"), float: Shape("number")}

_NAMESPACE = "namespaceObject"
# A word in a string counts too. That costs a little time, and saves compiling what a record holds.
_VARIABLE = re.compile(rf"\b({'|'.join(references.CEL_VARIABLES)})\b")

_MISSING = {
    references.CEL: "its expression gave null",
    "labels": "the object has no label {}",
    "annotations": "the object has no annotation {}",
    "namespaceLabels": "the namespace has no label {}",
    "namespaceAnnotations": "the namespace has no annotation {}",
    "volumeAt": "the Ray container mounts nothing at {}",
    "name": "the object has no name yet",
    "rayVersion": "Ray's version is unknown",
    "user": "who created the object is unknown",
    "group": "there is no group here",
    "headImage": "the job has no cluster whose image the submitter could use",
}

# Tenants write labels and annotations, and a value is repeated in every group.
LONGEST = 4096


class Sources(Protocol):
    def lookup(self, source: str, key: str) -> str | None: ...
    def variable(self, name: str) -> Any: ...
    def meter(self) -> cel.Meter: ...


class Unresolved(Exception):
    """A source is missing, or the result is not valid for its field."""


class TooCostly(Unresolved):
    """A computed value was not worked out, because that could take too long."""


class Template:
    """A value, of any depth, with substitutions in its strings."""

    def __init__(
        self,
        raw: Any,
        shape: Shape,
        frozen: Mapping[str, str | None] = paths.EMPTY,
        budget: cel.Budget | None = None,
        earlier: Any = None,
    ) -> None:
        """A template from a record has no budget. Its expressions are compiled when a request needs them.

        `earlier` is what it gave before, which tells the type of a field that is newer than our shapes.
        """
        self.raw = raw
        self.frozen = frozen
        self._holes = tuple(_holes(raw, shape, (), earlier))
        self.references = tuple(p for _, parts, _ in self._holes for p in parts if isinstance(p, Reference))
        self._ruled = _ruled([path for path, _, _ in self._holes], shape) if self.references else ()
        sources = {reference.source for reference in self.references}
        texts = [each.key for each in self.references if each.source == references.CEL]
        self._compiled = {
            text: cel.Expression(text, references.CEL_VARIABLES, budget) for text in texts if budget
        }
        words = {word for text in texts for word in _VARIABLE.findall(text)}
        self.reads_part = not words.isdisjoint(("group", "container"))
        """Whether it reads what policy makes of the group or the container that it is for."""
        self.follows_author = bool(sources & _AUTHORS or words - {"namespaceObject"})
        self.follows_metadata_only = sources & (_AUTHORS | {references.CEL}) <= {"labels", "annotations"}
        """Whether labels and annotations are all that it reads of what the author can change."""
        self.per_group = bool(sources & _GROUPS) or self.reads_part
        self.since_0_2 = bool(sources & _SINCE_0_2)
        self.constant = not sources & (_AUTHORS | _ADMINS | _SINCE_0_2)

    def resolve(self, sources: Sources, escape: Callable[[str], str] = str) -> Any:
        value = self.raw
        for path, parts, shape in self._holes:
            text = ""
            for part in parts:
                text += part if isinstance(part, str) else escape(self._text(part, sources))
            result = validation.typed(text, shape)
            if flaw := validation.scalar_flaw(result, shape):
                raise Unresolved(f"with {_shown(parts)} filled in, it {flaw}")
            value = paths.put(value, path, result)
        for path, shape in self._ruled:
            if flaw := validation.rule_flaw(paths.get(value, path), shape):
                raise Unresolved(f"with {_shown(self.references)} filled in: {flaw}")
        return value

    def freeze(self, sources: Sources) -> dict[str, str | None]:
        """Return what the namespace says now, so that a later resolution can do without it."""
        said = {str(each): self._lookup(each, sources) for each in self.references if each.source in _ADMINS}
        for text, expression in self._compiled.items():
            if _NAMESPACE in expression.variables:
                read = expression.reads_of(_NAMESPACE, sources.variable(_NAMESPACE))
                said[self._frozen_key(text)] = json.dumps(read, sort_keys=True, separators=(",", ":"))
        return said

    def _frozen_key(self, text: str) -> str:
        return f"{_NAMESPACE}:{self.references.index(Reference(references.CEL, text))}"

    def _computed(self, text: str, sources: Sources) -> str | None:
        def variable(name: str) -> Any:
            if name == _NAMESPACE and text not in self._compiled:
                return _thawed(self.frozen.get(self._frozen_key(text)))
            return sources.variable(name)

        meter = sources.meter()
        try:
            compiled = self._compiled.get(text) or cel.Expression.recorded(
                text, references.CEL_VARIABLES, meter
            )
            return _as_text(compiled.evaluate(variable, meter))
        except cel.CelError as error:
            kind = TooCostly if isinstance(error, cel.OverBudget) else Unresolved
            raise kind(f"its expression failed: {error}") from None

    def _lookup(self, reference: Reference, sources: Sources) -> str | None:
        if reference.source == references.CEL:
            return self._computed(reference.key, sources)
        if self.frozen and reference.source in _ADMINS:
            return self.frozen.get(str(reference))
        return sources.lookup(reference.source, reference.key)

    def _text(self, reference: Reference, sources: Sources) -> str:
        text = self._lookup(reference, sources)
        if text is None:
            if reference.fallback is None:
                raise Unresolved(_MISSING.get(reference.source, "a source is missing").format(reference.key))
            return reference.fallback
        if len(text) > LONGEST:
            raise Unresolved(f"{_shown((reference,))} is longer than {LONGEST} characters")
        return text


class _Nothing:
    def lookup(self, source: str, key: str) -> None:
        return None

    def variable(self, name: str) -> None:
        return None

    def meter(self) -> cel.Meter:
        return cel.Meter()


def compiled(raw: Any, shape: Shape, budget: cel.Budget = cel.PLATFORM_BUDGET) -> Any:
    """Return a Template if the value needs one, and otherwise the value itself, unescaped."""
    template = Template(raw, shape, budget=budget)
    return template if template.references else template.resolve(_Nothing())


def resolved(value: Any, sources: Sources) -> Any:
    return value.resolve(sources) if isinstance(value, Template) else value


def source_of(value: Any) -> Any:
    """Return a compiled value as its policy wrote it."""
    return value.raw if isinstance(value, Template) else value


def _shown(parts: Parts) -> str:
    return ", ".join(_named(part) for part in parts if isinstance(part, Reference))


def _named(reference: Reference) -> str:
    return "its expression's result" if reference.source == references.CEL else f"${{{reference}}}"


def _as_text(result: object) -> str | None:
    """Write a result as a substitution would give it. A whole double fits an integer field too."""
    if isinstance(result, bool):
        return "true" if result else "false"
    if isinstance(result, float):
        if not math.isfinite(result):
            raise cel.CelError(f"it gave {result}")
        return f"{result:.9f}".rstrip("0").removesuffix(".")
    return None if result is None else str(result)


def _thawed(text: str | None) -> Any:
    try:
        return json.loads(text or "{}")
    except ValueError:
        raise cel.CelError("the record's copy of the namespace is damaged") from None


def _ruled(holes: list[Path], shape: Shape) -> tuple[tuple[Path, Shape], ...]:
    """Return the values around these substitutions that have rules to meet, the innermost first."""
    around = {hole[:length] for hole in holes for length in range(len(hole) + 1)}
    found = ((path, shape.at(path)) for path in sorted(around, key=lambda path: (-len(path), str(path))))
    return tuple((path, each) for path, each in found if each.rule or (each.value_rule and path not in holes))


def _holes(raw: Any, shape: Shape, path: Path, earlier: Any) -> Iterator[tuple[Path, Parts, Shape]]:
    if isinstance(raw, str) and "${" in raw:
        known = _BY_TYPE.get(type(earlier), shape) if shape.type == "any" else shape
        yield path, references.parse(raw, references.PLAIN + references.INTERNAL), known
    elif isinstance(raw, dict | list):
        before = earlier if type(earlier) is type(raw) else None
        for step, inner in raw.items() if isinstance(raw, dict) else enumerate(raw):
            yield from _holes(inner, shape.at((step,)), (*path, step), paths.get(before, (step,)))
