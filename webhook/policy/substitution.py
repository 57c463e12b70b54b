"""Values that hold substitutions, compiled once and resolved for each request."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.policy import references, validation
from webhook.policy.references import Parts, Reference
from webhook.policy.shapes import Shape

# An author can change the first in an update, and we derive the value again. An admin can change the
# second, and that must not reach a running cluster. The other sources never change.
_AUTHORS = frozenset(("labels", "annotations", "volumeAt", "headImage"))
_ADMINS = frozenset(("namespaceLabels", "namespaceAnnotations"))

_GROUPS = frozenset(("group", "taskGroup", "volumeAt"))

_MISSING = {
    "labels": "the object has no label {}",
    "annotations": "the object has no annotation {}",
    "namespaceLabels": "the namespace has no label {}",
    "namespaceAnnotations": "the namespace has no annotation {}",
    "volumeAt": "the Ray container mounts nothing at {}",
    "name": "the object has no name yet",
    "group": "there is no group here",
    "headImage": "the job has no cluster whose image the submitter could use",
}

# Tenants write labels and annotations, and a value is repeated in every group.
LONGEST = 4096


class Sources(Protocol):
    def lookup(self, source: str, key: str) -> str | None: ...


class Unresolved(Exception):
    """A source is missing, or the result is not valid for its field."""


class Template:
    """A value, of any depth, with substitutions in its strings."""

    __slots__ = ("_holes", "_ruled", "constant", "follows_author", "frozen", "per_group", "raw", "references")

    def __init__(self, raw: Any, shape: Shape, frozen: Mapping[str, str | None] = paths.EMPTY) -> None:
        self.raw = raw
        self.frozen = frozen
        self._holes = tuple(_holes(raw, shape, ()))
        self.references = tuple(p for _, parts, _ in self._holes for p in parts if isinstance(p, Reference))
        self._ruled = _ruled([path for path, _, _ in self._holes], shape) if self.references else ()
        sources = {reference.source for reference in self.references}
        self.follows_author = bool(sources & _AUTHORS)
        self.per_group = bool(sources & _GROUPS)
        self.constant = not sources & (_AUTHORS | _ADMINS)

    def resolve(self, sources: Sources) -> Any:
        value = self.raw
        for path, parts, shape in self._holes:
            text = ""
            for part in parts:
                text += part if isinstance(part, str) else self._text(part, sources)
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
        return {str(each): self._lookup(each, sources) for each in self.references if each.source in _ADMINS}

    def _lookup(self, reference: Reference, sources: Sources) -> str | None:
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
            raise Unresolved(f"${{{reference}}} is longer than {LONGEST} characters")
        return text


class _Nothing:
    def lookup(self, source: str, key: str) -> None:
        return None


def compiled(raw: Any, shape: Shape) -> Any:
    """Return a Template if the value needs one, and otherwise the value itself, unescaped."""
    template = Template(raw, shape)
    return template if template.references else template.resolve(_Nothing())


def resolved(value: Any, sources: Sources) -> Any:
    return value.resolve(sources) if isinstance(value, Template) else value


def source_of(value: Any) -> Any:
    """Return a compiled value as its policy wrote it."""
    return value.raw if isinstance(value, Template) else value


def _shown(parts: Parts) -> str:
    return ", ".join(f"${{{part}}}" for part in parts if isinstance(part, Reference))


def _ruled(holes: list[Path], shape: Shape) -> tuple[tuple[Path, Shape], ...]:
    """Return the values around these substitutions that have rules to meet, the innermost first."""
    around = {hole[:length] for hole in holes for length in range(len(hole) + 1)}
    found = ((path, shape.at(path)) for path in sorted(around, key=lambda path: (-len(path), str(path))))
    return tuple((path, each) for path, each in found if each.rule or (each.value_rule and path not in holes))


def _holes(raw: Any, shape: Shape, path: Path) -> Iterator[tuple[Path, Parts, Shape]]:
    if isinstance(raw, str) and "${" in raw:
        yield path, references.parse(raw, references.PLAIN + references.INTERNAL), shape
    elif isinstance(raw, dict | list):
        for step, inner in raw.items() if isinstance(raw, dict) else enumerate(raw):
            yield from _holes(inner, shape.at((step,)), (*path, step))
