"""Builds one YAML document from libyaml's events, keeping each value's line.

PyYAML's own composer will not do: its C version recurses without a limit, it refuses an anchor that
is defined twice, and its merge keys take effect in another order than kubectl's.
"""

import re
from typing import Any

import yaml

from webhook.documents import nesting, scalars

TOO_DEEP = f"maps and lists are nested more than {nesting.DEEPEST} deep"

# An alias is charged the characters that it repeats, and this many more for each value among them.
_VALUE_COST = 8

_HINTS = (
    (r"^ *\t", "indent with spaces, not tabs"),
    ("\xa0", "replace the no-break spaces (U+00A0) with plain ones"),
    ("[\u2018\u2019\u201c\u201d]", "replace the curly quotes with straight ones"),
    ("^```", "remove the Markdown fence"),
    (r"[{\[,][^\"']*\$\{|[:\[,-] *\*", "a value with ${...} or a leading * may need quotes"),
)

Node = tuple[int, Any, str | None]
"""A line; a scalar's value, a list of nodes or a map of them; and a scalar's text as written."""


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line, self.message = line, message


class Composer:
    """Composes the documents of one file, which share one allowance for what aliases repeat."""

    def __init__(self, *, alias_allowance: int, unique_keys: bool) -> None:
        self._allowance = alias_allowance
        self._unique_keys = unique_keys
        self._size = self._repeated = 0
        self._anchors: dict[str, tuple[Node, int] | None] = {}

    def compose(self, text: str, first_line: int) -> Node | None:
        """Return the document in a text, or None if it holds only comments."""
        self._first_line = first_line
        self._anchors.clear()
        self._next: Any = yaml.CSafeLoader(text).get_event
        try:
            self._next()
            if type(self._next()) is yaml.StreamEndEvent:
                return None
            node = self._node(self._next(), 0)
            self._next()
            if type(after := self._next()) is not yaml.StreamEndEvent:
                raise YamlError(
                    self._line(after),
                    "a second document starts here; put --- above it, and end lines with LF or CRLF",
                )
        except yaml.MarkedYAMLError as error:
            raise self._explain(error, text) from None
        except yaml.reader.ReaderError as error:
            line = first_line + text.encode().count(b"\n", 0, error.position)
            raise YamlError(line, f"not valid YAML: {error.reason}") from None
        return node

    def _node(self, event: Any, depth: int) -> Node:
        kind, line, before = type(event), self._line(event), self._size
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, line)
        if anchor := event.anchor:
            self._anchors[anchor] = None
        self._size += _VALUE_COST
        node: Node
        if kind is yaml.ScalarEvent:
            self._size += len(event.value)
            node = (line, _scalar(event, line), event.value)
        elif depth >= nesting.DEEPEST:
            raise YamlError(line, TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            node = (line, self._members(depth + 1), None)
        else:
            items = []
            while type(event := self._next()) is not yaml.SequenceEndEvent:
                items.append(self._node(event, depth + 1))
            node = (line, items, None)
        if anchor:
            self._anchors[anchor] = node, self._size - before
        return node

    def _members(self, depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        written: dict[str, int] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line, key, _ = self._node(event, depth)
            _, value, text = self._node(self._next(), depth)
            if key == "<<" and type(event) is yaml.ScalarEvent and (event.implicit[0] or event.tag):
                merged = _merged(value, line)
                if lost := next((name for name in written if name in merged), None):
                    raise YamlError(written[lost], f"the << below replaces {lost}; put << first in its map")
                members |= merged
                continue
            if type(key) is not str:
                key = _key(key, line)
            if self._unique_keys:
                if key in written:
                    raise YamlError(line, f"duplicate key {key}, first on line {written[key]}; keep one")
                written[key] = line
            members[key] = (line, value, text)
        return members

    def _alias(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            raise YamlError(
                line, f"*{name} has no &{name} above it in the same document; quote it if it is text"
            )
        if (anchored := self._anchors[name]) is None:
            raise YamlError(line, f"*{name} is inside the value that it refers to")
        (_, value, text), size = anchored
        self._size += size
        self._repeated += size
        if self._repeated > self._allowance:
            raise YamlError(line, f"aliases repeat more than the {self._allowance:,} characters allowed here")
        return line, value, text

    def _line(self, event: Any) -> int:
        return self._first_line + event.start_mark.line  # type: ignore[no-any-return]

    def _explain(self, error: yaml.MarkedYAMLError, text: str) -> YamlError:
        index = error.problem_mark.line if error.problem_mark else 0
        lines = text.splitlines()
        index = min(index, len(lines) - 1)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first
            return YamlError(self._first_line + index, TOO_DEEP)
        message = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark and error.context_mark.line != index:
            message += f" {error.context} that starts on line {self._first_line + error.context_mark.line}"
        # The parser often trips only on the line after the mistake.
        near = "\n".join(lines[max(index - 1, 0) : index + 1])
        message += next(
            (f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, near, re.MULTILINE)), ""
        )
        return YamlError(self._first_line + index, message)


def plain(node: Node, depth: int = 0) -> Any:
    """Return a node as JSON data. Each alias becomes a copy, so that a patch changes one place only."""
    line, value, _ = node
    kind = type(value)
    if kind is str:
        return value
    if kind is dict or kind is list:
        if depth >= nesting.DEEPEST:
            raise YamlError(line, TOO_DEEP)
        if kind is dict:
            return {key: plain(inner, depth + 1) for key, inner in value.items()}
        return [plain(inner, depth + 1) for inner in value]
    try:
        return scalars.number(value) if kind is int or kind is float else value
    except ValueError as error:
        raise YamlError(line, str(error)) from None


def _scalar(event: Any, line: int) -> scalars.Scalar:
    if event.tag is None:
        return event.value if event.style else scalars.plain(event.value)
    try:
        return scalars.tagged(event.value, event.tag)
    except ValueError as error:
        raise YamlError(line, str(error)) from None


def _key(value: Any, line: int) -> str:
    if isinstance(value, dict | list):
        raise YamlError(line, "a key cannot be a map or a list; is this a template that was not rendered?")
    try:
        return scalars.key(value)
    except ValueError as error:
        raise YamlError(line, str(error)) from None


def _merged(value: Any, line: int) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    for source in reversed([item[1] for item in value]) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise YamlError(line, "<< takes a map or a list of maps")
        merged |= source
    return merged
