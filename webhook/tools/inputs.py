"""Manifests from files, directories and standard input."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from webhook.documents import paths, reader
from webhook.documents.paths import Json
from webhook.documents.reader import Document, ReadError
from webhook.policy import crd_fields, shapes, validation
from webhook.workloads.namespaces import Snapshot, is_fact

STANDARD_INPUT = "-"

_EXPORT = "kubectl get namespaces,limitranges,priorityclasses,runtimeclasses -A -o yaml"
_TEXTS = shapes.mapped(shapes.STRING)
_ENVELOPE = shapes.record(
    metadata=shapes.record(
        name=shapes.STRING,
        generateName=shapes.STRING,
        namespace=shapes.STRING,
        labels=_TEXTS,
        annotations=_TEXTS,
    )
)
_AMOUNTS = shapes.mapped(shapes.QUANTITY)
_LIMITS = shapes.record(
    type=shapes.STRING,
    **dict.fromkeys(("min", "max", "default", "defaultRequest", "maxLimitRequestRatio"), _AMOUNTS),
)
_FACTS = {
    "Namespace": shapes.ANY,
    "LimitRange": shapes.record(spec=shapes.record(limits=shapes.listed(_LIMITS))),
    "PriorityClass": shapes.record(
        value=shapes.INTEGER, globalDefault=shapes.BOOLEAN, preemptionPolicy=shapes.STRING
    ),
    "RuntimeClass": shapes.record(
        overhead=shapes.record(podFixed=_AMOUNTS),
        scheduling=shapes.record(nodeSelector=_TEXTS, tolerations=shapes.listed(shapes.record())),
    ),
}


def manifests(places: Iterable[str | Path], *, recursive: bool = False) -> Iterator[Document]:
    """Yield every object in the given places, with lists flattened."""
    for document in documents(places, recursive=recursive):
        yield from reader.objects(document)


def documents(places: Iterable[str | Path], *, recursive: bool = False) -> Iterator[Document]:
    for place in places:
        for name, data in _contents(place, recursive=recursive):
            yield from reader.stream(data, name)


def namespaces(file: str | Path | None) -> Snapshot:
    """Read a `--namespaces` file: Namespaces, and any LimitRanges, PriorityClasses and RuntimeClasses."""
    return Snapshot.of(facts_in(file))


def crds(places: Iterable[str | Path]) -> crd_fields.Crds:
    """Read KubeRay's CRDs from files or directories, each of which must hold at least one."""
    found: dict[str, crd_fields.Schema] = {}
    for place in places:
        definitions = (
            each for each in manifests([place]) if each.value["kind"] == "CustomResourceDefinition"
        )
        if not (own := {kind: schema for each in definitions for kind, schema in _crd(each).items()}):
            export = f"kubectl get crd {crd_fields.NAMES['RayCluster']} -o yaml"
            raise ReadError(str(place), 1, f"holds none of KubeRay's CRDs; make one with: {export}")
        found |= own
    return found


def _crd(document: Document) -> crd_fields.Crds:
    try:
        return crd_fields.read(msgspec.json.encode(document.value))
    except msgspec.ValidationError as error:
        raise ReadError(document.file, document.line(), f"is not a valid CRD: {error}") from None


def facts_in(file: str | Path | None) -> list[Json]:
    if file is None:
        return []
    found = [fact(document) for document in manifests([file]) if is_fact(document.value)]
    if not found:
        raise ReadError(str(file), 1, f"holds no Namespace; make one with: {_EXPORT}")
    return found


def fact(document: Document) -> Json:
    """Return the manifest of a Namespace or of what admission reads, once its values have the right types."""
    if not metadata(document).get("name"):
        raise ReadError(document.file, document.line(["metadata"]), "metadata.name is required")
    check(document, _FACTS[document.value["kind"]])
    manifest: Json = document.value
    return manifest


def metadata(document: Document) -> Json:
    """Return an object's metadata, once its names and labels are known to be strings."""
    check(document, _ENVELOPE)
    return document.value.get("metadata") or {}


def check(document: Document, shape: shapes.Shape) -> None:
    """Refuse an object with a value of the wrong type, as the API server would."""
    for place, flaw in validation.mistyped(document.value, shape):
        written = document.source(place)
        if written and shape.at(place).type == "string":
            flaw += f'; put it in quotes: "{written}"'
        elif written and not isinstance(validation.typed(written, shape.at(place)), str):
            flaw += "; remove the quotes"
        raise ReadError(document.file, document.line(place), f"{paths.show(place)}: {flaw}")


def _contents(place: str | Path, *, recursive: bool) -> Iterator[tuple[str, bytes]]:
    if place == STANDARD_INPUT:
        yield "<stdin>", sys.stdin.buffer.read()
    elif (path := Path(place)).is_dir():
        for file in sorted(path.rglob("*") if recursive else path.iterdir()):
            if file.suffix in reader.SUFFIXES and not file.is_dir():
                yield str(file), file.read_bytes()
    else:
        yield str(place), path.read_bytes()
