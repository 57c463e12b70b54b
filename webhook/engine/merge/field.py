"""Decides one field: `enforce`, then the author, then what we set earlier, then `defaults`."""

from typing import Any

from webhook import records
from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.engine import model
from webhook.engine.merge import adjustments, teams
from webhook.engine.model import ADJUSTMENTS, Finding, Remembered, Rule, Write
from webhook.engine.sources import Sources
from webhook.policy.model import Bound, Mirror, Setting, is_teams
from webhook.policy.substitution import Template, TooCostly, Unresolved
from webhook.workloads.kinds.adapter import PartType

Ready = tuple[Any, tuple[Write, ...]] | None
"""What an absent field gets and the writes for that, if those are the same in every request."""


class Walk:
    """Collects what one walk over a part does."""

    __slots__ = ("findings", "operations", "shared", "sources", "writes")

    def __init__(self, sources: Sources, shared: dict[Any, Any]) -> None:
        self.sources = sources
        self.shared = shared
        """Values and writes that were worked out for one group of the object, and hold for the others."""
        self.writes: list[Write] = []
        self.operations: list[Json] = []
        self.findings: list[Finding] = []


class Leaf:
    """Every rule for one field."""

    def __init__(self, path: Path, rules: list[Rule], part_type: PartType, pointer: str) -> None:
        ranked = teams.strongest_first(rules) if len(rules) > 1 else rules
        adjusting = [r for r in ranked if isinstance(r, Setting) and isinstance(r.value, ADJUSTMENTS)]
        adjusting = adjustments.in_order(adjusting) if adjusting else adjusting
        self._path = path
        self._pointer = pointer
        self._filler = part_type.filled_in.get(path)
        self._limit = adjustments.limit_of(path)
        self._candidates = [(r, _prepared(r)) for r in ranked if not isinstance(r.value, ADJUSTMENTS)]
        self._mirrors = [each for each in adjusting if isinstance(each.value, Mirror)]
        self._adjustments = [each for each in adjusting if not isinstance(each.value, Mirror)]
        self.passive = not adjusting and self._filler is None and not any(each.enforced for each in ranked)
        """Whether any value that the author has stays."""
        self.ready: Ready = None
        if self._candidates and not adjusting and not self._limit:
            rule, write = self._candidates[0]
            if write and not isinstance(rule.value, Template) and rule.value != self._filler:
                self.ready = (rule.value, (write,))

    def merge(self, have: Any, base: str | None, walk: Walk) -> Any:
        author = None if have == self._filler else have
        value, winner, write = author, None, None
        for rule, prepared in self._candidates:
            if not self._applies(rule, author, walk):
                continue
            if type(rule.value) is not Template:
                value, write = rule.value, prepared
            else:
                try:
                    value, write = _derived(rule, prepared, walk)
                except Unresolved as error:
                    walk.findings.append(unresolved(rule, error, walk))
                    continue
            winner = rule
            break
        giver = winner
        if self._adjustments or self._mirrors:
            value, adjustment = self._adjusted(value, winner, walk)
            if adjustment is not None:
                winner, write = adjustment, None
        if winner is None:
            return have
        if winner.enforced:
            if equality.same(value, self._filler if have is None else have, self._path):
                return have
            if author is not None and isinstance(winner, Setting):
                write = None
            if self._surprises(winner, value, author, walk):
                walk.findings.append(
                    model.finding("overridden", winner, "", walk.sources.part.key, value, author)
                )
        mirrored = giver is None and isinstance(winner.value, Mirror)
        write = write or _overriding(winner, value, author, mirrored, walk)
        if giver is not winner and giver is not None and _is_from_team(giver):
            # The platform's limits must go on seeing the value, also once the team's policy is gone.
            write = Write(winner, records.amended(write.entry, team=True), write.was)
        walk.writes.append(write)
        if have is not None and base is not None:
            walk.operations.append({"op": "replace", "path": base + self._pointer, "value": value})
        return value

    def _applies(self, rule: Rule, author: Any, walk: Walk) -> bool:
        if isinstance(rule, Remembered):
            # A value that was enforced earlier holds only against the one that it overrode.
            return author is None or (rule.enforced and equality.same(author, rule.was, self._path))
        if rule.enforced or author is not None:
            return rule.enforced
        # The author's limit already implies the request that a default would set.
        return self._limit is None or paths.get(walk.sources.part.authored, self._limit) is None

    def _adjusted(self, value: Any, winner: Rule | None, walk: Walk) -> tuple[Any, Setting | None]:
        """Return the value as bounds, overrides and mirrors leave it, and the last of those to change it."""
        last = None
        for setting in self._adjustments:
            if winner is not None and model.is_binding(winner) and winner.rank > setting.rank:
                continue
            try:
                adjusted = adjustments.adjust(setting, value, walk.sources)
            except Unresolved as error:
                walk.findings.append(unresolved(setting, error, walk))
                continue
            if adjusted != value:
                value, last = adjusted, setting
        if self._mirrors and (mirrored := adjustments.mirror(self._mirrors, value, winner)):
            last, value = mirrored
        return value, last

    def _surprises(self, winner: Rule, value: Any, author: Any, walk: Walk) -> bool:
        """Whether the author should hear that `enforce` replaces their value, or caps an unlimited one."""
        if author is None and not isinstance(winner.value, Bound):
            return False
        part = walk.sources.part
        return part.authored is part.sent or not equality.same(
            paths.get(part.sent, self._path), value, self._path
        )


def _is_from_team(rule: Rule) -> bool:
    return rule.from_team if isinstance(rule, Remembered) else is_teams(rule.policy)


def _prepared(rule: Rule) -> Write | None:
    """Prepare a rule's write, if its entry is the same in every request."""
    if isinstance(rule.value, Template) and not rule.value.constant:
        return None
    if isinstance(rule, Remembered):
        return Write(rule, rule.entry, rule.was)
    return Write(rule, entry_for(rule, rule.value, None, None))


def _derived(rule: Rule, prepared: Write | None, walk: Walk) -> tuple[Any, Write]:
    """Resolve a template: once for a whole cluster, if it is the same in each group."""
    known: tuple[Any, Write] | None = walk.shared.get(rule)
    if known is None:
        if isinstance(rule, Remembered) and rule.given is not None:
            value = _derived_again(rule, walk.sources)
        else:
            value = walk.sources.resolved(rule.value, rule.path)
        was = rule.was if isinstance(rule, Remembered) else None
        known = value, prepared or Write(rule, entry_for(rule, value, was, walk.sources), was)
        if not rule.value.per_group:
            walk.shared[rule] = known
    return known


def _derived_again(rule: Remembered, sources: Sources) -> Any:
    """Follow a source only if this update changes it, and not if it was edited while we were off."""
    try:
        value = sources.resolved(rule.value, rule.path)
    except TooCostly:
        # Losing a value that a running cluster has would be worse than not deriving it again.
        return rule.given
    except Unresolved:
        if _in_stored(rule, sources) is None:
            return rule.given
        raise
    return rule.given if value != rule.given and value == _in_stored(rule, sources) else value


def _in_stored(rule: Remembered, sources: Sources) -> Any:
    try:
        return sources.as_stored().resolved(rule.value, rule.path)
    except Unresolved:
        return None


def _overriding(rule: Rule, value: Any, was: Any, mirrored: bool, walk: Walk) -> Write:
    """Make the write for an enforced value that replaces another. Groups often have the same one."""
    key = (
        (rule, value, was, mirrored)
        if isinstance(value, str | int) and isinstance(was, str | int | None)
        else None
    )
    write: Write | None = walk.shared.get(key)
    if write is None:
        write = Write(rule, entry_for(rule, value, was, walk.sources, mirrored), was)
        if key:
            walk.shared[key] = write
    return write


def entry_for(rule: Rule, value: Any, was: Any, sources: Sources | None, mirrored: bool = False) -> str:
    """Write the record's entry for a value that a rule gave. Only a template needs the sources."""
    steps = records.steps_of(rule.path)
    if isinstance(rule, Remembered):
        return records.amended(rule.entry, path=steps, value=value)
    entry = records.Entry(rule.policy, steps, value, None, {}, rule.enforced, was, rule.role)
    if isinstance(template := rule.value, Template):
        if template.constant:
            entry.value, entry.template = None, template.raw
        elif template.follows_author and sources is not None:
            entry.frozen = template.freeze(sources)
            entry.template, entry.formula = (
                (None, template.raw) if template.since_0_2 else (template.raw, None)
            )
    if rule.origin:
        entry.origin = (records.steps_of(rule.origin[0]), rule.origin[1])
    if was is not None and (rule.path[-1] == "image" or mirrored):
        entry.mirrored = mirrored
    return records.entry_text(entry)


def unresolved(rule: Rule, error: Exception, walk: Walk) -> Finding:
    return model.finding(
        "denied" if model.is_binding(rule) else "guarded", rule, str(error), walk.sources.part.key
    )
