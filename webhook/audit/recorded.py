"""The values that a stored object has from policy, read from its records alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.workloads import clusters, parents
from webhook.workloads.kinds import KINDS


@dataclass(frozen=True, slots=True)
class RecordedValue:
    path: Path
    """From the top of the object."""
    value: Any
    policy: str
    enforced: bool
    overrode: Any
    """The author's value, if `enforce` replaced one."""
    role: str
    """Why it was set, if it follows from something else, such as the scheduler."""
    edit: str = ""
    """Is "add" or "remove" where policy changed only some items of a list, or removed the field."""


def values(stored: Json) -> list[RecordedValue]:
    """List what the records name and the object still holds. A value that differs is the author's."""
    return [value for key, spec in _records_of(stored).items() for value in _values(stored, key, spec)]


def has_record(stored: Json) -> bool:
    return any(records.read(stored, key) for key in _records_of(stored))


def is_unreadable(stored: Json) -> bool:
    return any(records.text_of(stored, key) and not records.read(stored, key) for key in _records_of(stored))


def _records_of(stored: Json) -> dict[str, Path]:
    """Return the annotations that may hold an object's records, each with the spec that it describes."""
    kind = stored["kind"]
    found: dict[str, Path] = {KINDS[kind].record_key: ("spec",)}
    return found | (
        {records.TEMPLATE_KEY: parents.CLUSTER_SPEC[kind]} if kind in parents.CLUSTER_SPEC else {}
    )


def split_group(path: Path) -> tuple[str | None, Path]:
    """Split a path in a cluster into the name of its group, if it lies in one, and the rest."""
    match path:
        case ("spec", "headGroupSpec", *rest):
            return clusters.HEAD_NAME, tuple(rest)
        case ("spec", "workerGroupSpecs", (("groupName", str(name)),), *rest):
            return name, tuple(rest)
    return None, path


def _values(stored: Json, key: str, spec: Path) -> Iterator[RecordedValue]:
    record = records.read(stored, key)
    for each in record.sets if record else ():
        try:
            entries = [entry for entry, _ in records.entries(each.entries)]
        except records.BadRecord:
            continue
        for scope in each.parts:
            for entry in entries:
                path = records.absolute_path(scope, records.path_of(entry.path), spec)
                value = _get(stored, path)
                if _holds(entry, value, path):
                    edit = "remove" if entry.absent else entry.list_edit
                    yield RecordedValue(
                        path, value, entry.policy, entry.enforced, entry.was, entry.role, edit
                    )


def _holds(entry: records.Entry, value: Any, path: Path) -> bool:
    if entry.absent or value is None:
        return entry.absent and value is None and bool(path)
    # An entry has no value where its template gives the same one in every request.
    return entry.value is None or equality.same(value, entry.value, path)


def _get(stored: Json, path: Path) -> Any:
    """Like `paths.get`, for a path that may not fit the object, since users can edit a record."""
    value: Any = stored
    for step in path:
        fits = isinstance(value, dict if isinstance(step, str) else list)
        if not fits or (isinstance(step, tuple) and not all(isinstance(item, dict) for item in value)):
            return None
        value = paths.get(value, (step,))
    return value if path else None
