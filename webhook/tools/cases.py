"""The cases in `*.test.yaml` files: an input, and what policy must make of it."""

import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webhook.audit import fields
from webhook.documents import equality, paths, reader, timestamps, writer
from webhook.documents.paths import Json
from webhook.documents.reader import Document, ReadError
from webhook.policy import exceptions, shapes, validation
from webhook.policy.shapes import ANY, BOOLEAN, STRING, STRINGS, record, required
from webhook.tools import inputs, offline
from webhook.tools.offline import Decide, Preview
from webhook.workloads.namespaces import DEFAULT_NAMESPACE, Namespace, Snapshot


@dataclass(frozen=True)
class Result:
    name: str
    file: str
    line: int
    failures: list[str]


def run(file: Path, decide: Decide, now: float) -> Iterator[Result]:
    """Run a file's cases. One that cannot be read fails, and the others still run."""
    try:
        documents = reader.read(file.read_bytes(), str(file), policy=True)
    except ReadError as error:
        yield Result(file.name, str(file), error.line, [error.message])
        return
    for case in (case for document in documents for case in _cases(document)):
        try:
            failures = _case_errors(case) or list(_failures(case, _preview(case, decide, now)))
        except ReadError as error:
            failures = [str(error)]
        name = case.value.get("name") if isinstance(case.value, dict) else None
        yield Result(str(name or "(unnamed)"), case.file, case.line(), failures)


def _cases(document: Document) -> list[Document]:
    if isinstance(document.value, list):
        return [document.part([index]) for index in range(len(document.value))]
    return [document]


def _expectations(expect: Json) -> str | None:
    given = {key for key, value in expect.items() if value or (key == "warnings" and value == [])}
    if "denied" in given and given - {"denied", "warnings"}:
        return "a denied request has no result; expect only denied and warnings"
    return None if given else "is empty; expect fields, absent, unchanged, warnings or denied"


def _old_or_created(case: Json) -> str | None:
    return "give old or created, not both" if case.get("old") and case.get("created") else None


_CASE = shapes.Shape(
    "object",
    rule=_old_or_created,
    define=lambda: {
        "name": required(STRING),
        "namespace": shapes.Shape(
            "object",
            shorthand="name",
            define=lambda: {"name": STRING, "labels": shapes.LABELS, "annotations": shapes.ANNOTATIONS},
        ),
        "input": required(ANY),
        "old": ANY,
        "created": ANY,
        "asOperator": BOOLEAN,
        "user": STRING,
        "now": exceptions.TIME,
        "expect": shapes.Shape(
            "object",
            required=True,
            rule=_expectations,
            define=record(
                fields=shapes.mapped(ANY), absent=STRINGS, unchanged=BOOLEAN, warnings=STRINGS, denied=STRING
            ).define,
        ),
    },
)


def _case_errors(case: Document) -> list[str]:
    return [
        ": ".join(filter(None, (f"{case.file}:{case.line(place)}", paths.show(place), flaw)))
        for place, flaw in validation.Checker(case.source).flaws(case.value, _CASE)
        # Expected values and inline manifests are data, in which ${...} is only text.
        if "substitution does not work" not in flaw
    ]


def _preview(case: Document, decide: Decide, now: float) -> Preview:
    manifest = _manifest(case, "input")
    given = case.value.get("namespace") or {}
    given = {"name": given} if isinstance(given, str) else given
    name = given.get("name") or inputs.metadata(manifest).get("namespace") or DEFAULT_NAMESPACE
    namespaces = Snapshot({name: Namespace.of({"metadata": given | {"name": name}})})
    stored = [_manifest(case, "old")] if case.value.get("old") else []
    stated = timestamps.parse(case.value.get("now") or "")
    caller = offline.Caller(
        case.value.get("user") or "", bool(case.value.get("asOperator")), now if stated is None else stated
    )
    if case.value.get("created"):
        creator = offline.Previewer(decide, namespaces, name, caller=caller)
        created = creator.preview(_manifest(case, "created"))
        if created.denial:
            raise ReadError(case.file, case.line(["created"]), f"created was denied: {created.denial}")
        stored = [created.document.with_value(created.result)]
    preview = offline.Previewer(decide, namespaces, name, stored, caller=caller).preview(manifest)
    if stored and preview.operation != "UPDATE":
        message = "an update needs the same kind, namespace and name before and after"
        raise ReadError(case.file, case.line(["input"]), message)
    return preview


def _manifest(case: Document, key: str) -> Document:
    """Return the one object of ours that a case gives, in place or as the name of a file."""
    given = case.value[key]
    try:
        found = (
            inputs.manifests([Path(case.file).parent / given])
            if isinstance(given, str)
            else reader.objects(case.part([key]))
        )
        ours = [document for document in found if offline.is_ours(document.value)]
    except OSError as error:
        raise ReadError(case.file, case.line([key]), f"{key}: {error.filename}: {error.strerror}") from None
    if len(ours) != 1:
        raise ReadError(
            case.file, case.line([key]), f"{key} must hold one Ray object or Pod, not {len(ours)}"
        )
    return ours[0]


def _failures(case: Document, preview: Preview) -> Iterator[str]:
    expect = case.value["expect"]
    if (warnings := expect.get("warnings")) is not None:
        yield from _warning_failures(warnings, preview.warnings)
    if denied := expect.get("denied"):
        if denied not in (preview.denial or ""):
            yield f"expected a denial with {denied!r}, but got: {preview.denial or 'no denial'}"
        return
    if preview.denial:
        yield f"denied: {preview.denial}"
        return
    if expect.get("unchanged"):
        for change in fields.changes(preview.document.value, preview.result):
            yield _difference(change.field, change.before, change.after)
    for field, expected in [
        *(expect.get("fields") or {}).items(),
        *((f, None) for f in expect.get("absent") or ()),
    ]:
        try:
            path, value = fields.lookup(preview.result, field)
        except fields.FieldError as error:
            yield f"{field}: {error}"
            continue
        # Python holds that True == 1, and Kubernetes does not.
        if isinstance(expected, bool) != isinstance(value, bool) or not equality.same(expected, value, path):
            yield _difference(field, expected, value)


def _warning_failures(expected: list[str], given: list[str]) -> Iterator[str]:
    if not expected:
        yield from (f"unexpected warning: {warning}" for warning in given)
    for text in expected:
        if not any(text in warning for warning in given):
            yield "\n  ".join([f"expected a warning with {text!r}, but got:", *(given or ["no warnings"])])


def _difference(field: str, expected: Any, value: Any) -> str:
    def lines(side: Any) -> list[str]:
        if side is None:
            return ["(absent)"]
        return writer.to_yaml(json.loads(json.dumps(side, sort_keys=True))).splitlines()

    diff = (line for line in difflib.ndiff(lines(expected), lines(value)) if not line.startswith("?"))
    return "\n".join([f"{field} (- expected, + actual)", *diff])
