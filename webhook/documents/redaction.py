"""Shows a value of an object in a message. Messages reach CI logs and Events, so secrets are left out."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from webhook.documents.paths import Path

HIDDEN = "(hidden)"

_LONGEST = 80

# People put passwords and tokens into these. Elsewhere, a field can only name a Secret.
_FREE_TEXT = frozenset(
    {
        *("env", "args", "command", "httpHeaders", "annotations", "headServiceAnnotations", "rayStartParams"),
        *("entrypoint", "runtimeEnvYAML", "serveConfigV2", "redisPassword", "redisUsername", "redisAddress"),
        *("volumeAttributes", "flexVolume", "gmsaCredentialSpec", "repository"),
    }
)
_REFERENCES = frozenset({"name", "valueFrom"})
_SECRET_NAME = re.compile("pass|pwd|secret|token|key|cred|auth|cert|private", re.IGNORECASE)
_WORD_OR_NUMBER = re.compile(r"[a-z_-]{0,16}|[A-Z_-]{1,16}|[A-Z][a-z]{1,15}|[0-9.]{1,13}[A-Za-z]{0,2}")


def shown(value: Any, path: Path) -> str:
    """Write a field's value on one short line. Of free text, only a plain word or number is shown."""
    if value is None:
        return ""
    step = path[-1] if path else ""
    if isinstance(value, dict) and isinstance(step, tuple):
        # The path already says which item of its list this is.
        value = {key: inner for key, inner in value.items() if (key, inner) not in step} or value
        value = value["value"] if value.keys() == {"value"} else value
    names = [
        str(name) for each in path for name in (dict(each).values() if isinstance(each, tuple) else [each])
    ]
    text = "".join(itertools.islice(_pieces(value, names), 2 * _LONGEST))
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _pieces(value: Any, names: list[str]) -> Iterator[str]:
    """`names` are the keys and the items' names that lead to the value."""
    if isinstance(value, dict):
        within = [*names, str(value["name"])] if "name" in value else names
        yield "{"
        for index, (key, inner) in enumerate(value.items()):
            yield f"{', ' if index else ''}{_quoted(key)[1:-1]}: "
            is_reference = key in _REFERENCES and ("env" in names or "redisPassword" in names)
            yield from _pieces(inner, [] if is_reference else [*within, key])
        yield "}"
    elif isinstance(value, list):
        yield "["
        for index, inner in enumerate(value):
            yield ", " if index else ""
            yield from _pieces(inner, names)
        yield "]"
    else:
        yield HIDDEN if isinstance(value, str) and _may_be_secret(value, names) else _quoted(value)


def _may_be_secret(text: str, names: list[str]) -> bool:
    # A job's own `metadata` is free text too.
    in_job_metadata = names[:2] == ["spec", "metadata"]
    start = 1 if in_job_metadata else next((at for at, name in enumerate(names) if name in _FREE_TEXT), None)
    if start is None:
        return False
    # A word on a command line may follow --password.
    if not _WORD_OR_NUMBER.fullmatch(text) or names[-1] in ("args", "command"):
        return True
    return any(map(_SECRET_NAME.search, names[start:]))


def _quoted(value: Any) -> str:
    return msgspec.json.encode(value[:_LONGEST] if isinstance(value, str) else value).decode()
