"""The format of the `raypolicy.io/applied` record: what was set, and by which policy.

Version 1 is JSON. Parts with the same entries share one set, which keeps the record small however many
groups there are. A record that is long all the same is deflated, in base64, behind "deflate:".
"""

import base64
import zlib
from collections.abc import Mapping
from typing import Any, Final, Literal

import msgspec

from webhook.documents import nesting, paths
from webhook.documents.paths import Json, Path
from webhook.workloads.kinds import KINDS, raycluster

KEY = raycluster.KIND.record_key
TEMPLATE_KEY: Final = "raypolicy.io/applied-to-template"
KEYS = (*dict.fromkeys(kind.record_key for kind in KINDS.values()), TEMPLATE_KEY)
REFRESH: Final = "raypolicy.io/refresh"
SKIP: Final = "raypolicy.io/skip"

# All of an object's annotations may take 256 KiB, and kubectl keeps a copy of the manifest there.
_LONGEST_PLAIN = 16 * 1024
LONGEST: Final = 64 * 1024
_LONGEST_INFLATED = 8 * 1024 * 1024
MOST_REMOVED_ITEMS = 4
"""How many list items of one name a removal remembers."""
DEFLATED: Final = "deflate:"

Steps = list[str | Literal[0] | dict[str, str | int]]


_NO_ITEMS = msgspec.Raw()


class BadRecord(Exception):
    """A record that no release of raypolicy wrote."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One value that was set. docs/updates.md describes each key."""

    policy: str
    path: Steps
    value: Any = None
    template: Any = None
    frozen: dict[str, str | None] = {}
    enforced: bool = False
    was: Any = None
    role: str = ""
    origin: tuple[Steps, str] | None = None
    mirrored: bool | None = None
    restored: bool = False
    released: bool = False
    formula: Any = None
    """Stands in for a `template` that release 0.1.0 could not read. `entries` gives it as the template."""
    team: bool = False
    absent: bool = False
    list_edit: str = msgspec.field(name="listEdit", default="")
    items: msgspec.Raw = _NO_ITEMS


class Set(msgspec.Struct, gc=False):
    parts: list[str] = msgspec.field(name="in")
    entries: msgspec.Raw


class Record(msgspec.Struct, omit_defaults=True, gc=False):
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


class _KnownRecord(Record, forbid_unknown_fields=True):
    """A record that holds nothing from a later release."""


_encode = msgspec.json.Encoder().encode
_record = msgspec.json.Decoder(Record).decode
_known_record = msgspec.json.Decoder(_KnownRecord).decode
_entry = msgspec.json.Decoder(Entry).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def text_of(document: Json | None, key: str) -> str | None:
    text: str | None = paths.get(document, ("metadata", "annotations", key))
    return text


def read(document: Json, key: str = KEY) -> Record | None:
    """Return an object's record, or None if it has none that can be read."""
    return parse(text_of(document, key))


def parse(text: str | None) -> Record | None:
    data = _inflated(text)
    for decode in (_known_record, _record) if data else ():
        try:
            return decode(data)
        except _UNREADABLE:
            continue
    return None


def later_keys(record: Record, text: str | None) -> dict[str, msgspec.Raw]:
    """Return the keys that a later release has added to the record that was parsed from this text."""
    if isinstance(record, _KnownRecord):
        return {}
    known = {field.encode_name for field in msgspec.structs.fields(Record)}
    return {key: raw for key, raw in _members(_inflated(text)).items() if key not in known}


def is_later_version(text: str) -> bool:
    try:
        return msgspec.json.decode(_members(_inflated(text)).get("version", b"0"), type=int) > 1
    except _UNREADABLE:
        return False


def entries(data: bytes | msgspec.Raw) -> list[tuple[Entry, str]]:
    """Return a set's entries, each with its text, which may have keys that only a later release knows."""
    return [(parse_entry(text), text) for text in entry_texts(data)]


def entry_texts(data: bytes | msgspec.Raw) -> list[str]:
    try:
        return [bytes(raw).decode() for raw in _items(data)]
    except _UNREADABLE as error:
        raise BadRecord(str(error)) from None


def size_of(entry_set: Set) -> int:
    """Return how many entries a set has. A set for parts that do not exist may be unreadable."""
    try:
        return len(_items(entry_set.entries))
    except _UNREADABLE:
        return 0


def parse_entry(text: str) -> Entry:
    try:
        entry = _entry(text)
        if len(text) > 2 * nesting.DEEPEST:
            nesting.check(msgspec.json.decode(text))
    except _UNREADABLE as error:
        raise BadRecord(str(error)) from None
    entry.template = entry.template or entry.formula
    return entry


def write(record: Record, later: Mapping[str, msgspec.Raw]) -> str:
    data = _encode(record)
    if later:
        data = _encode({**_members(data), **later})
    if len(data) <= _LONGEST_PLAIN:
        return data.decode()
    return DEFLATED + base64.b64encode(zlib.compress(data)).decode()


def entry_text(entry: Entry) -> str:
    return _encode(entry).decode()


def amended(text: str, **changes: Any) -> str:
    """Change some keys of an entry's text, and leave the others as they are. None removes a key."""
    members = msgspec.json.decode(text) | changes
    if "template" in changes:
        members.pop("formula", None)
    return _encode({key: value for key, value in members.items() if value is not None}).decode()


def entry_of(data: msgspec.Raw) -> Entry:
    return entries(b"[" + bytes(data) + b"]")[0][0]


def items_entry(text: str) -> str:
    """Return the entry for only a policy's items, given the one for the list that they are in."""
    items = _entry(text).items
    return bytes(items).decode() if items else text


def value_of(text: str) -> Any:
    """Return an entry's value, or None if it has only a template for it."""
    return _entry(text).value


def path_of(steps: Steps) -> Path:
    return tuple(tuple(step.items()) if isinstance(step, dict) else step for step in steps)


def absolute_path(part: str, path: Path, spec: Path) -> Path:
    """Turn a path within a part into one from the top of an object, whose cluster's spec is at `spec`."""
    if part == "head":
        return (*spec, "headGroupSpec", *path)
    if part.startswith("worker:"):
        return (*spec, "workerGroupSpecs", (("groupName", part.removeprefix("worker:")),), *path)
    return (*spec, *path[1:]) if path[:1] == ("spec",) else path


def steps_of(path: Path) -> Steps:
    return [step if isinstance(step, str) else dict(step) if isinstance(step, tuple) else 0 for step in path]


def _inflated(text: str | None) -> str | bytes:
    if not isinstance(text, str) or len(text) > LONGEST:
        return ""
    if not text.startswith(DEFLATED):
        return text
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text[len(DEFLATED) :]), _LONGEST_INFLATED)
    except ValueError, zlib.error:
        return ""
