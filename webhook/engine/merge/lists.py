"""Decides a list that adds up, such as `envFrom`: the author's items, with every policy's added to them."""

from typing import Any

import msgspec

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine import model
from webhook.engine.merge import field, teams
from webhook.engine.merge.field import Leaf, Ready, Walk
from webhook.engine.model import Remembered, Rule, Write
from webhook.policy.substitution import TooCostly, Unresolved
from webhook.workloads import pod_lists
from webhook.workloads.kinds.adapter import PartType
from webhook.workloads.pod_lists import SetRule, TooLong


class _Edit(msgspec.Struct, frozen=True):
    """A rule that has had its say."""

    rule: Rule
    items: list[Any]
    displaced: list[Any]
    """The author's items that it replaced or removed."""


class ListLeaf:
    """Every rule for one such list. Those that give a whole list come first, and the others edit that."""

    def __init__(self, path: Path, rules: list[Rule], part_type: PartType, pointer: str) -> None:
        whole = [each for each in rules if not each.list_edit]
        final = max((each.rank for each in whole if model.is_binding(each)), default=None)
        edits = [
            e for e in rules if e.list_edit and (final is None or (model.is_binding(e) and e.rank > final))
        ]
        today = teams.strongest_first(each for each in edits if not isinstance(each, Remembered))
        self._edits = [
            *(each for each in edits if isinstance(each, Remembered) and each.restored),
            *(each for each in edits if isinstance(each, Remembered) and not each.restored),
            *(each for each in today if not each.enforced),
            *(each for each in reversed(today) if each.enforced),
        ]
        self._enforced_today = any(each.enforced for each in today)
        self._whole = Leaf(path, whole, part_type, pointer) if whole else None
        self._list = pod_lists.rule_for(path)
        self._path = path
        self._pointer = pointer
        self.passive = False
        self._alone = None if whole or len(edits) != 1 else _alone(edits[0])
        """What a list that the author lacks gets, if that is the same in every request."""
        declinable = (
            isinstance(self._list, SetRule) and self._list.opposite and today and not self._enforced_today
        )
        self.ready: Ready = None if declinable else self._alone

    def merge(self, have: list[Any] | None, base: str | None, walk: Walk) -> list[Any] | None:
        if have is None and self._alone and not self._declined(walk):
            walk.writes += self._alone[1]
            return list(self._alone[0])
        first = Walk(walk.sources, walk.shared)
        start = self._whole.merge(have, None, first) if self._whole else have
        walk.findings += first.findings
        value, edits = self._edited(start or [], have, walk)
        if not edits:
            result = start
            walk.writes += first.writes
        else:
            result = self._in_earlier_order(value, have, edits)
            result = have if have and equality.same(result, have, self._path) else result
            was = self._authors(have, edits)
            walk.writes += (
                Write(each.rule, records.amended(each.entry, value=result, template=None), each.was)
                for each in first.writes
            )
            walk.writes += (
                Write(e.rule, _entry(e, result, was, walk), was if e.displaced else None) for e in edits
            )
            self._report(edits, result, walk)
        if have is not None and base is not None and result is not have:
            walk.operations.append({"op": "replace", "path": base + self._pointer, "value": result})
        return result

    def _edited(self, value: list[Any], have: list[Any] | None, walk: Walk) -> tuple[list[Any], list[_Edit]]:
        edits = []
        for rule in self._edits:
            try:
                items = _items(rule, walk)
                edited = self._edit(rule, items, value, have, walk)
            except (Unresolved, TooLong) as error:
                walk.findings.append(field.unresolved(rule, error, walk))
                continue
            if edited is not None and (edited != value or _stays_ours(rule, have)):
                edits.append(_Edit(rule, items, self._displaced(rule, items, have or [], edited)))
                value = edited
        return value, edits

    def _edit(
        self, rule: Rule, items: list[Any], value: list[Any], have: Any, walk: Walk
    ) -> list[Any] | None:
        """Return the list as one rule leaves it, or None if the rule no longer applies."""
        kind = self._list
        assert kind is not None
        if len(value) > pod_lists.MOST_ITEMS:
            raise TooLong
        # What was enforced earlier overrides only the list that it overrode then.
        lapsed = isinstance(rule, Remembered) and bool(have) and not equality.same(have, rule.was, self._path)
        if not isinstance(kind, SetRule):
            replaced = isinstance(rule, Remembered) and self._enforced_today
            return None if lapsed or replaced else kind.with_enforced(value, items)
        if rule.list_edit == "remove":
            return None if lapsed else kind.without_named(value, items)
        if rule.enforced:
            return kind.with_enforced(value, kind.without(items, value) if lapsed else items)
        return kind.with_defaults(
            value, items if isinstance(rule, Remembered) else kind.without(items, self._declined(walk))
        )

    def _declined(self, walk: Walk) -> list[Any]:
        """Return the author's items in the opposite list, such as the capabilities that they drop."""
        if not (isinstance(self._list, SetRule) and self._list.opposite):
            return []
        return paths.get(walk.sources.part.authored, (*self._path[:-1], self._list.opposite)) or []

    def _displaced(self, rule: Rule, items: list[Any], have: list[Any], edited: list[Any]) -> list[Any]:
        if not (rule.enforced and isinstance(self._list, SetRule)):
            return []
        gone = self._list.without(have, edited)
        return gone + [each for each in self._list.namesakes(have, items) if each not in edited + gone]

    def _in_earlier_order(self, value: list[Any], have: Any, edits: list[_Edit]) -> list[Any]:
        """Keep the order of a list that has the same items as before, since KubeRay hashes it."""
        earlier = edits[0].rule
        if (
            isinstance(earlier, Remembered)
            and isinstance(earlier.given, list)
            and not self._enforced_today
            and equality.same(have, earlier.was, self._path)
            and _spelt(value) == _spelt(earlier.given)
        ):
            return earlier.given
        return value

    def _authors(self, have: list[Any] | None, edits: list[_Edit]) -> list[Any] | None:
        """Return the author's items in a list that may be an edited copy of the live one."""
        # What `enforce` displaced has to be remembered as theirs, or it would come back with the next apply.
        displaced = [item for edit in edits for item in edit.displaced]
        for edit in edits:
            if have and isinstance(edit.rule, Remembered) and isinstance(self._list, SetRule):
                ours = self._list.without(edit.items, edit.rule.was or [])
                have = [each for each in have if each not in ours or each in displaced]
        return have or None

    def _report(self, edits: list[_Edit], result: Any, walk: Walk) -> None:
        part = walk.sources.part
        for edit in edits:
            if edit.displaced and not equality.same(paths.get(part.sent, self._path), result, self._path):
                value = (
                    None if edit.rule.list_edit == "remove" else self._namesakes(edit.items, edit.displaced)
                )
                walk.findings.append(
                    model.finding("overridden", edit.rule, "", part.key, value, edit.displaced)
                )

    def _namesakes(self, items: list[Any], others: list[Any]) -> list[Any]:
        return self._list.namesakes(items, others) if isinstance(self._list, SetRule) else items


def _stays_ours(rule: Rule, have: list[Any] | None) -> bool:
    """Items that we added stay ours in a list that comes back with them. So does a list that we emptied."""
    return isinstance(rule, Remembered) and (rule.list_edit == "add" or (have is None and rule.given == []))


def _alone(rule: Rule) -> Ready:
    if rule.list_edit != "add" or not isinstance(rule.value, list):
        return None
    if isinstance(rule, Remembered):
        return (
            (rule.value, (Write(rule, rule.entry),))
            if rule.was is None and rule.given == rule.value
            else None
        )
    entry = records.amended(field.entry_for(rule, rule.value, None, None), listEdit=rule.list_edit)
    return rule.value, (Write(rule, entry),)


def _items(rule: Rule, walk: Walk) -> Any:
    try:
        return walk.sources.resolved(rule.value, rule.path)
    except TooCostly:
        if isinstance(rule, Remembered) and (earlier := records.value_of(records.items_entry(rule.entry))):
            return earlier
        raise


def _spelt(items: list[Any]) -> list[bytes]:
    return sorted(msgspec.json.encode(each, order="sorted") for each in items)


def _entry(edit: _Edit, result: Any, was: Any, walk: Walk) -> str:
    """Write a rule's entry. Its `value` and `was` are whole lists, which is all that release 0.1.0 reads."""
    rule, steps = edit.rule, records.steps_of(edit.rule.path)
    if isinstance(rule, Remembered):
        own = records.items_entry(rule.entry)
        own = records.amended(own, value=edit.items) if records.value_of(own) else own
    else:
        own = field.entry_for(rule, edit.items, None, walk.sources)
    if was is None and result == edit.items:
        return records.amended(own, path=steps, listEdit=rule.list_edit)
    entry = records.Entry(rule.policy, steps, result, enforced=rule.enforced or was is not None, was=was)
    entry.restored = isinstance(rule, Remembered) and rule.restored
    entry.mirrored = not edit.displaced
    entry.list_edit, entry.items = rule.list_edit, msgspec.Raw(own)
    return records.entry_text(entry)
