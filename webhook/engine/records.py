"""The `raypolicy.io/applied` record: what was set, and by which policy.

Version 1 is JSON. Scopes with the same entries share one set, which keeps the record small however
many groups there are. A record that is long all the same is deflated, in base64, behind "deflate:".
"""

import base64
import zlib
from typing import Any, Literal

import msgspec

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.policy.model import Setting
from webhook.policy.substitution import Sources, Template

KEY = "raypolicy.io/applied"
JOB_KEY = "raypolicy.io/applied-to-job"
TEMPLATE_KEY = "raypolicy.io/applied-to-template"
REFRESH = "raypolicy.io/refresh"
SKIP = "raypolicy.io/skip"

# All of an object's annotations may take 256 KiB, and kubectl keeps a copy of the manifest there.
_LONGEST_PLAIN = 16 * 1024
LONGEST = 64 * 1024
_LONGEST_INFLATED = 8 * 1024 * 1024
_DEFLATED = "deflate:"

_Steps = list[str | Literal[0] | dict[str, str | int]]
_encode = msgspec.json.Encoder().encode


class Entry(msgspec.Struct, omit_defaults=True):
    policy: str
    path: _Steps
    value: Any = None
    template: Any = None
    """Stands for the value where it is the same in every request, and beside it where the author
    can change a source."""
    frozen: dict[str, str | None] = {}
    """What the template read from the namespace."""
    enforced: bool = False
    was: Any = None
    role: str = ""
    origin: tuple[_Steps, str] | None = None
    mirrored: bool | None = None
    """For an image that was overridden: whether a mirror did that."""
    restored: bool = False
    """Whether the entry came with a restored or copied object, so that nothing vouches for it."""
    released: bool = False
    """Whether the value is no longer put back. Only a refresh takes it out."""


class BadRecord(Exception):
    """A record that no release of raypolicy wrote."""


class Set(msgspec.Struct):
    scopes: list[str] = msgspec.field(name="in")
    entries: msgspec.Raw


class Record(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    subject: str = msgspec.field(name="for")
    """The namespace and name, which tell a copied record from an object's own."""
    sets: list[Set]
    scheduler: str | None = None
    refresh: str | None = None
    """Names the stored object that the latest refresh replaced."""
    not_kueues: dict[str, list[str]] | None = msgspec.field(name="notKueues", default=None)
    """In a workload that Kueue manages, the keys of each template that Kueue did not add."""

    def policies(self) -> list[str]:
        try:
            return sorted({entry.policy for each in self.sets for entry, _ in entries(each.entries)})
        except BadRecord:
            return []


_record = msgspec.json.Decoder(Record).decode
_entry = msgspec.json.Decoder(Entry).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_KEYS = frozenset(("version", "for", "sets", "scheduler", "refresh", "notKueues"))


def entries(data: bytes | msgspec.Raw) -> list[tuple[Entry, str]]:
    """Return a set's entries, each with its text, which may have keys that only a later release knows."""
    try:
        return [(_entry(raw), bytes(raw).decode()) for raw in _items(data)]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadRecord(str(error)) from None


def text_of(document: Json | None, key: str) -> str | None:
    text: str | None = paths.get(document, ("metadata", "annotations", key))
    return text


def read(document: Json, key: str = KEY) -> Record | None:
    """Return an object's record, or None if it has none that can be read."""
    return parse(text_of(document, key))


def parse(text: str | None) -> Record | None:
    try:
        return _record(_inflated(text))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def later_keys(text: str | None) -> dict[str, msgspec.Raw]:
    """Return what a later release has added to a record that can be read."""
    return {key: raw for key, raw in _members(_inflated(text)).items() if key not in _KEYS}


def is_later_version(text: str | None) -> bool:
    try:
        return msgspec.json.decode(_members(_inflated(text)).get("version", b"0"), type=int) > 1
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _inflated(text: str | None) -> str | bytes:
    if not isinstance(text, str) or len(text) > LONGEST:
        return ""
    if not text.startswith(_DEFLATED):
        return text
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text[len(_DEFLATED) :]), _LONGEST_INFLATED)
    except (ValueError, zlib.error):
        return ""


def write(
    subject: str,
    sets: dict[str, list[str]],
    scheduler: str | None,
    refresh: str | None,
    not_kueues: dict[str, list[str]] | None,
    later: dict[str, msgspec.Raw] | None,
) -> str:
    """Write a record, given the scopes for each run of entries."""
    listed = [Set(scopes, msgspec.Raw(f"[{joined}]")) for joined, scopes in sets.items()]
    data = _encode(Record(1, subject, listed, scheduler, refresh, not_kueues))
    if later:
        data = _encode(_members(data) | later)
    if len(data) <= _LONGEST_PLAIN:
        return data.decode()
    return _DEFLATED + base64.b64encode(zlib.compress(data)).decode()


def amended(text: str, **changes: Any) -> str:
    """Change some keys of an entry, and leave the others as they are. None removes a key."""
    members = msgspec.json.decode(text) | changes
    return _encode({key: value for key, value in members.items() if value is not None}).decode()


def entry(setting: Setting, value: Any, was: Any, sources: Sources | None, mirrored: bool = False) -> str:
    """Write the entry for a value that a setting gave. Only a template needs the sources."""
    if setting.entry:
        constant = isinstance(setting.value, Template) and setting.value.constant
        return amended(setting.entry, path=steps_of(setting.path), value=None if constant else value)
    result = Entry(
        setting.policy, steps_of(setting.path), value, None, {}, setting.enforced, was, setting.role
    )
    template = setting.value
    if isinstance(template, Template):
        if template.constant:
            result.value, result.template = None, template.raw
        elif template.follows_author and sources is not None:
            result.template, result.frozen = template.raw, template.freeze(sources)
    if setting.origin:
        result.origin = (steps_of(setting.origin[0]), setting.origin[1])
    if was is not None and setting.path[-1] == "image":
        result.mirrored = mirrored
    return _encode(result).decode()


def path_of(steps: _Steps) -> Path:
    return tuple(tuple(step.items()) if isinstance(step, dict) else step for step in steps)


def steps_of(path: Path) -> _Steps:
    return [step if isinstance(step, str) else dict(step) if isinstance(step, tuple) else 0 for step in path]
