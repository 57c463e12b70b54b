"""Decides one field: `enforce`, then the author, then what we injected earlier, then `defaults`."""

from typing import Any

from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine import adjusting, records
from webhook.engine.scopes import Note, Scope, Write, filled_in
from webhook.policy.model import Bound, Mirror, Rank, Setting
from webhook.policy.substitution import Template, Unresolved


def binding(setting: Setting) -> bool:
    """Whether a setting is today's `enforce`, as against a value that `enforce` gave earlier."""
    return setting.enforced and not setting.entry


def strength(setting: Setting) -> tuple[bool, bool, Rank]:
    return binding(setting), bool(setting.entry), setting.rank


class Leaf:
    """Every setting for one field."""

    __slots__ = (
        "_adjusters",
        "_candidates",
        "_filler",
        "_limit",
        "_mirrors",
        "_path",
        "_pointer",
        "passive",
        "ready",
    )

    def __init__(self, path: Path, settings: list[Setting], place: str, pointer: str) -> None:
        ranked = sorted(settings, key=strength, reverse=True)
        adjusters = adjusting.in_order([each for each in ranked if isinstance(each.value, adjusting.KINDS)])
        self._path = path
        self._pointer = pointer
        self._filler = filled_in(place, path)
        self._limit = adjusting.limit_of(path)
        self._candidates = [
            (each, _write(each)) for each in ranked if not isinstance(each.value, adjusting.KINDS)
        ]
        self._mirrors = [each for each in adjusters if isinstance(each.value, Mirror)]
        self._adjusters = [each for each in adjusters if not isinstance(each.value, Mirror)]

        self.passive = not adjusters and self._filler is None and not any(each.enforced for each in ranked)
        """Whether any value that the author has stays."""
        self.ready: tuple[Any, tuple[Write, ...]] | None = None
        """What an absent field gets, if that is the same in every request."""
        if self._candidates and not adjusters and not self._limit:
            setting, write = self._candidates[0]
            if write and not isinstance(setting.value, Template) and setting.value != self._filler:
                self.ready = (setting.value, (write,))

    def merge(self, have: Any, base: str | None, scope: Scope) -> Any:
        author = None if have == self._filler else have
        value, winner, write = author, None, None
        for setting, prepared in self._candidates:
            if setting.enforced:
                # A value that was enforced earlier holds only against the one that it overrode.
                if (
                    setting.entry
                    and author is not None
                    and not equality.same(author, setting.was, self._path)
                ):
                    continue
            elif author is not None or (self._limit and self._implied(setting, scope)):
                continue
            if type(setting.value) is not Template:
                value, write = setting.value, prepared
            else:
                try:
                    value, write = _derive(setting, prepared, scope)
                except Unresolved as error:
                    _unresolved(setting, error, scope)
                    continue
            winner = setting
            break
        is_authors = winner is None
        if self._adjusters or self._mirrors:
            value, adjuster = self._adjust(value, winner, scope)
            if adjuster is not None:
                winner, write = adjuster, None
        if winner is None:
            return have
        if winner.enforced:
            if equality.same(value, self._filler if have is None else have, self._path):
                return have
            if author is not None and not winner.entry:
                write = None
            self._announce(winner, value, author, scope)
        scope.writes.append(write or _overriding(winner, value, author, scope, is_authors))
        if have is not None and base is not None:
            scope.operations.append({"op": "replace", "path": base + self._pointer, "value": value})
        return value

    def _implied(self, setting: Setting, scope: Scope) -> bool:
        """Whether the author's limit already implies the request that a default would set."""
        return not setting.entry and paths.get(scope.authored, self._limit or ()) is not None

    def _adjust(self, value: Any, winner: Setting | None, scope: Scope) -> tuple[Any, Setting | None]:
        adjuster = None
        for setting in self._adjusters:
            if winner is not None and binding(winner) and winner.rank > setting.rank:
                continue
            try:
                adjusted = adjusting.adjust(setting, value, scope)
            except Unresolved as error:
                _unresolved(setting, error, scope)
                continue
            if adjusted != value:
                value, adjuster = adjusted, setting
        if self._mirrors and (mirrored := adjusting.mirror(self._mirrors, value)):
            adjuster, value = mirrored
        return value, adjuster

    def _announce(self, winner: Setting, value: Any, author: Any, scope: Scope) -> None:
        if author is None and (winner.entry or not isinstance(winner.value, Bound)):
            return
        if scope.authored is scope.incoming or not equality.same(
            paths.get(scope.incoming, self._path), value, self._path
        ):
            scope.notes.append(Note("overridden", winner, "", scope.key, value, author))


def _write(setting: Setting) -> Write | None:
    """Prepare a setting's write, if its entry is the same in every request."""
    if isinstance(setting.value, Template) and not setting.value.constant:
        return None
    return Write(setting, setting.entry or records.entry(setting, setting.value, None, None), setting.was)


def _derive(setting: Setting, prepared: Write | None, scope: Scope) -> tuple[Any, Write]:
    """Resolve a template: once for a whole cluster, if it is the same in each group."""
    shared = scope.context.derived
    known: tuple[Any, Write] | None = shared.get(setting)
    if known is None:
        value = setting.value.resolve(scope)
        known = (
            value,
            prepared or Write(setting, records.entry(setting, value, setting.was, scope), setting.was),
        )
        if not setting.value.per_group:
            shared[setting] = known
    return known


def _overriding(setting: Setting, value: Any, was: Any, scope: Scope, is_authors: bool) -> Write:
    """Make the write for an enforced value that replaces another. Groups often have the same one."""
    mirrored = is_authors and isinstance(setting.value, Mirror)
    if not (isinstance(value, str | int) and isinstance(was, str | int | None)):
        return Write(setting, records.entry(setting, value, was, scope), was)
    shared, key = scope.context.derived, (setting, value, was, mirrored)
    if key not in shared:
        shared[key] = Write(setting, records.entry(setting, value, was, scope, mirrored), was)
    write: Write = shared[key]
    return write


def _unresolved(setting: Setting, error: Unresolved, scope: Scope) -> None:
    scope.notes.append(Note("denied" if binding(setting) else "guarded", setting, str(error), scope.key))
