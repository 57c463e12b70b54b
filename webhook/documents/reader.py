"""Reads YAML and JSON as kubectl does, so that a file means the same offline as it does to a cluster."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from webhook.documents import nesting, scalars, yaml_composer
from webhook.documents.yaml_composer import Node, YamlError

SUFFIXES = (".yaml", ".yml", ".json")
MAX_POLICY_BYTES = 1 << 20
# Aliases may repeat this many characters, plus ten times the size of their file.
ALIAS_ALLOWANCE = 1_000_000

_SEPARATOR = re.compile(r"^\ufeff?---(.*)\n?", re.MULTILINE)
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# What JSON allows within a string and YAML does not.
_JSON_ONLY = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]")

Place = Sequence[str | int]


class ReadError(Exception):
    def __init__(self, file: str, line: int, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}")
        self.file, self.line, self.message = file, line, message


class Document:
    """A value, and where in its file each part of it was written."""

    def __init__(self, value: Any, file: str, root: Callable[[], Node]) -> None:
        self.value, self.file, self._root = value, file, root

    @classmethod
    def unplaced(cls, value: Any, origin: str) -> Document:
        """Return a document that comes from no file. Its lines are all 0."""
        return cls(value, origin, lambda: (0, None, None))

    def with_value(self, value: Any) -> Document:
        """Return the document with a changed value, whose parts keep their lines."""
        return Document(value, self.file, self._root)

    def location(self, path: Place) -> str:
        """Return "file:line", or only the origin of a document that has no lines."""
        return f"{self.file}:{line}" if (line := self.line(path)) else self.file

    def line(self, path: Place = ()) -> int:
        """Return the line of the key or item at a path, or else of its deepest ancestor."""
        return self._deepest(path)[0][0]

    def source(self, path: Place) -> str | None:
        """Return a scalar's text as it was written, such as `1.10` for the number 1.1."""
        node, found = self._deepest(path)
        return node[2] if found else None

    def part(self, path: Place) -> Document:
        """Return the value at a path, which must exist, as a document of its own."""
        value = self.value
        for step in path:
            value = value[step]
        return Document(value, self.file, lambda: self._deepest(path)[0])

    def _deepest(self, path: Place) -> tuple[Node, bool]:
        node = self._root()
        for step in path:
            inner = node[1]
            if step not in (
                range(len(inner)) if type(inner) is list else inner if type(inner) is dict else ()
            ):
                return node, False
            node = inner[step]
        return node, True


def read(data: bytes, file: str, *, policy: bool = False) -> list[Document]:
    """Return a file's documents, without the empty ones.

    A policy is checked more strictly than kubectl would: it has a size limit, and must have valid text
    and no duplicate keys.
    """
    return list(stream(data, file, policy=policy))


def stream(data: bytes, file: str, *, policy: bool = False) -> Iterator[Document]:
    """Like `read`, but one document at a time."""
    if policy and len(data) > MAX_POLICY_BYTES:
        raise ReadError(file, 1, "a policy file holds at most 1 MiB; split it")
    composer = yaml_composer.Composer(alias_allowance=ALIAS_ALLOWANCE + 10 * len(data), unique_keys=policy)
    try:
        text = data.decode(json.detect_encoding(data), "strict" if policy else "replace")
        for line, section in _sections(text):
            yield from _documents(section, file, line, composer, policy=policy)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ReadError(file, line, f"not valid {error.encoding.upper()}; save the file as UTF-8") from None
    except YamlError as error:
        raise ReadError(file, error.line, error.message) from None


def objects(document: Document) -> Iterator[Document]:
    """Yield a document's Kubernetes objects: itself, or its items if it is a list such as `kind: List`."""
    value = _object(document)
    if not (value["kind"].endswith("List") and "items" in value):
        yield document
        return
    if not isinstance(value["items"], list | None):
        raise ReadError(document.file, document.line(["items"]), "items must be a list")
    # The API server leaves these two out of the items of a typed list.
    implied = {"apiVersion": value["apiVersion"], "kind": value["kind"].removesuffix("List")}
    for index in range(len(value["items"] or ())):
        item = document.part(["items", index])
        if isinstance(item.value, dict) and not item.value.keys() & implied.keys():
            item.value = implied | item.value
        yield from objects(item)


def _object(document: Document) -> dict[str, Any]:
    value = document.value
    if not isinstance(value, dict):
        message = "this is not a Kubernetes object, which is a map with apiVersion and kind"
        raise ReadError(document.file, document.line(), message)
    for field in ("kind", "apiVersion"):
        if not (isinstance(value.get(field), str) and value[field]):
            raise ReadError(document.file, document.line([field]), f"{field} is missing, or is not a string")
    return value


def _sections(text: str) -> Iterator[tuple[int, str]]:
    """Cut a file at its `---` lines before parsing, as kubectl does, giving each part's first line."""
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(text):
        yield line, text[start : separator.start()]
        line += text.count("\n", start, separator.start())
        if (rest := separator[1].strip()) and not rest.startswith("#"):
            raise YamlError(line, "only a comment may follow --- on its line")
        start, line = separator.end(), line + 1
    if rest := text[start:]:
        yield line, rest if rest.endswith("\n") else rest + "\n"


def _documents(
    text: str, file: str, line: int, composer: yaml_composer.Composer, *, policy: bool
) -> Iterator[Document]:
    """Yield the JSON objects that a text starts with, and read whatever is left as YAML."""
    end = 0
    while text.startswith("{", start := _SPACE.match(text, end).end()):  # type: ignore[union-attr]
        first = line + text.count("\n", end, start)
        try:
            value, end = _JSON.raw_decode(text, start)
            nesting.check(value)
        except RecursionError:
            raise YamlError(first, yaml_composer.TOO_DEEP) from None
        except ValueError:
            break
        source = text[start:end]
        line = first + source.count("\n")
        if policy:
            composer.compose(_as_yaml(source), first)
        if _SURROGATE.search(source):
            # Half of a surrogate pair could never be written out again.
            halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
            value = json.loads(halves.decode("utf-16", "replace"))
        yield Document(value, file, cache(partial(_json_lines, source, first)))
    node = composer.compose(text[end:], line)
    if node and node[1] is not None:
        yield Document(yaml_composer.plain(node), file, lambda: node)


def _json_lines(source: str, line: int) -> Node:
    """Find the lines in a JSON object. Only an error needs them, and JSON's parser is much the faster."""
    try:
        node = yaml_composer.Composer(alias_allowance=0, unique_keys=False).compose(_as_yaml(source), line)
    except YamlError:
        node = None
    return node or (line, None, None)


def _as_yaml(source: str) -> str:
    return _JSON_ONLY.sub("?", _SURROGATE.sub(r"\\u4e", source))


def _not_json(word: str) -> None:
    raise ValueError(word)


_JSON = json.JSONDecoder(
    parse_float=lambda text: scalars.number(float(text)),
    parse_int=lambda text: scalars.number(int(text) if len(text) <= 20 else float(text)),
    parse_constant=_not_json,
)
