"""Manifests from files, directories and standard input."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from webhook.documents import paths, reader
from webhook.documents.paths import Json
from webhook.documents.reader import Document, ReadError
from webhook.policy import shapes, validation
from webhook.workloads.namespaces import Namespace

STANDARD_INPUT = "-"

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


def manifests(places: Iterable[str | Path], *, recursive: bool = False) -> Iterator[Document]:
    """Yield every object in the given places, with lists flattened."""
    for document in documents(places, recursive=recursive):
        yield from reader.objects(document)


def documents(places: Iterable[str | Path], *, recursive: bool = False) -> Iterator[Document]:
    for place in places:
        for name, data in _contents(place, recursive=recursive):
            yield from reader.stream(data, name)


def namespaces(file: str | Path | None) -> dict[str, Namespace]:
    """Read the Namespace manifests in a `--namespaces` file, by name."""
    if file is None:
        return {}
    found = [namespace(document) for document in manifests([file]) if is_namespace(document.value)]
    if not found:
        raise ReadError(str(file), 1, "holds no Namespace; make one with: kubectl get namespaces -o yaml")
    return {each.name: each for each in found}


def is_namespace(manifest: Json) -> bool:
    return (manifest["apiVersion"], manifest["kind"]) == ("v1", "Namespace")


def namespace(document: Document) -> Namespace:
    if not metadata(document).get("name"):
        raise ReadError(document.file, document.line(["metadata"]), "metadata.name is required")
    return Namespace.of(document.value)


def named(name: str, known: Mapping[str, Namespace]) -> Namespace:
    """Return a known namespace, or else one with only the label that the API server gives to all."""
    return known.get(name) or Namespace.of({"metadata": {"name": name}})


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
