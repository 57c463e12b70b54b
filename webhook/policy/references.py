"""The `${…}` syntax."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

PLAIN = ("namespace", "name", "group", "rayVersion", "user")
KEYED = ("labels", "annotations", "namespaceLabels", "namespaceAnnotations", "volumeAt")

# Only our own values use these.
INTERNAL = ("taskGroup", "applicationId", "headImage")

CEL = "cel"
"""The source that `{cel: EXPRESSION}` is rewritten to. Its key is the expression."""
CEL_VARIABLES = ("object", "namespaceObject", "request", "ray", "group", "container")

_RESERVED = re.compile(r"[%{}|]")
_TOKEN = re.compile(r"\$\$\{|\$\{([^{}]*)\}|\$\{")


class BadReference(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Reference:
    source: str
    key: str = ""
    fallback: str | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.key}" if self.key else self.source


Parts = tuple[str | Reference, ...]


def parse(text: str, plain: tuple[str, ...] = PLAIN) -> Parts:
    """Split a string into literal text and references."""
    parts: list[str | Reference] = []
    end = 0
    for match in _TOKEN.finditer(text):
        parts += (text[end : match.start()], "${" if match[0] == "$${" else _reference(match, plain))
        end = match.end()
    return tuple(part for part in (*parts, text[end:]) if part)


def of_cel(expression: str) -> str:
    escaped = _RESERVED.sub(lambda match: f"%{ord(match[0]):02X}", expression.strip())
    return f"${{{CEL}:{escaped}}}"


def has_cel(text: str) -> bool:
    return any(match[0].startswith(f"${{{CEL}:") for match in _TOKEN.finditer(text))


def _reference(match: re.Match[str], plain: tuple[str, ...]) -> Reference:
    if match[1] is None:
        raise BadReference("a ${ is not closed, or has braces inside; write $${ for a literal ${")
    name, bar, fallback = match[1].partition("|")
    source, colon, key = name.partition(":")
    if source == CEL and key:
        return Reference(CEL, unquote(key))
    if not ((source in plain and not colon) or (source in KEYED and key and key == key.strip())):
        known = ", ".join((*PLAIN, *(f"{keyed}:KEY" for keyed in KEYED)))
        raise BadReference(f"unknown substitution {match[0]}; use one of {known}, or $${{ for a literal ${{")
    return Reference(source, key, fallback if bar else None)
