"""Checks a merge against the history that it assumed.

A merge starts from the author's view, which rests on two assumptions: that each claim is true, and that
each of our values that the request carries will be put back. Where one fails, that value is the author's,
and the object is evaluated again.
"""

from collections.abc import Iterator, Sequence
from copy import replace
from typing import Any

from webhook.documents import equality, paths
from webhook.documents.paths import Path
from webhook.engine import parts
from webhook.engine.history import manifest
from webhook.engine.history.past import Claims, Past
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.plan import Merged
from webhook.engine.model import OBJECT, Memory, Part, Remembered, Rule
from webhook.policy.model import Absent
from webhook.policy.substitution import Template
from webhook.schedulers import kueue
from webhook.workloads.clusters import SCHEDULER_NAME

# After this many attempts no claim is believed, which bounds what a forged record can cost.
_MOST_ATTEMPTS_WITH_CLAIMS = 4
# Two more are left to find the values that were lost, and then those that were made from them.
_MOST_ATTEMPTS = _MOST_ATTEMPTS_WITH_CLAIMS + 2


def revised(past: Past, result: Evaluation, attempt: int) -> Past | None:
    """Return the history to evaluate the object with next, or None if this result stands."""
    if result.stack.enforces_scheduler and not past.scheduler_stays and _skips_in_vain(past, result):
        return replace(past, scheduler_stays=True)
    left_out = {(ban.part, path): value for ban in result.bans for path, value in ban.values.items()}
    pairs = [(part, result.merged[at]) for at, part in enumerate(result.parts)]
    if attempt <= _MOST_ATTEMPTS:
        changes = [
            (part, path, allowed)
            for part, merged in pairs
            if part.memory and part.memory.carried and merged.value != part.sent
            for path, allowed in _changes(past, part, part.memory, merged, left_out)
        ]
        lost = {(part.key, path) for part, path, allowed in changes if not allowed}
        if any(allowed for _, _, allowed in changes):
            lost |= manifest.typed(result.target, result.parts, (change[:2] for change in changes))
        if lost - past.given_up:
            return replace(past, given_up=past.given_up | lost)
    upheld = _upheld(past, result, pairs, left_out) if past.claims else past.claims
    if upheld == past.claims:
        return None
    # While a false claim hid its value, the values that were made from it only seemed to be lost.
    return replace(past, claims=upheld if attempt < _MOST_ATTEMPTS_WITH_CLAIMS else {}, given_up=frozenset())


def _skips_in_vain(past: Past, result: Evaluation) -> bool:
    """Whether a skip took out a scheduler that `enforce` then named again, but without its other keys."""
    head = parts.head_of(result.parts)
    if past.refreshing or head is None or head.memory is None:
        return False
    name = paths.get(result.merged[1].value, SCHEDULER_NAME)
    return any(each.path == SCHEDULER_NAME and each.given == name for each in head.memory.withdrawn)


def _changes(
    past: Past, part: Part, memory: Memory, merged: Merged, left_out: dict[tuple[str, Path], Any]
) -> Iterator[tuple[Path, bool]]:
    """Yield each carried value that the merge changed, and whether it may if the value is really ours."""
    claimed = {claim.path for claim, _ in past.claims.get(part.key, ())}
    written = {write.rule for write in merged.writes}
    for each in memory.carried:
        path = each.path
        if (each in written and type(each.value) is not Template) or path in claimed:
            continue
        now = paths.get(merged.value, path)
        if now is not None and equality.same(now, paths.get(part.sent, path), path):
            continue
        if past.refreshing:
            if type(each.value) is Absent and any(
                r.path == path and type(r.value) is Absent for r in written
            ):
                continue
            # The author may have dropped an overridden value since, so a refresh never revives it.
            if each.was is not None and not each.mirrored:
                yield path, False
        elif each in memory.withdrawn:
            yield path, True
        else:
            yield path, (part.key, path) in left_out or any(_succeeds(rule, each) for rule in written)


def _succeeds(written: Rule, earlier: Remembered) -> bool:
    """Whether a rule takes an earlier value's place: enforced there, or derived from a changed source."""
    if written.path == earlier.path or (isinstance(written, Remembered) and written.entry == earlier.entry):
        return True
    return bool(written.origin and earlier.origin and written.origin[0] == earlier.origin[0])


def _upheld(
    past: Past,
    result: Evaluation,
    pairs: Sequence[tuple[Part, Merged]],
    left_out: dict[tuple[str, Path], Any],
) -> Claims:
    """Return the claims for which today's policy gives the same value, or would but for a guard."""

    def holds(part: Part, merged: Merged, written: dict[Path, Rule], claim: Remembered, value: Any) -> bool:
        path = claim.path
        if type(claim.value) is Absent:
            return path in written and type(written[path].value) is Absent
        if path in written and equality.same(paths.get(merged.value, path), value, path):
            return True
        if part.stored is not None:
            return False  # In a part that exists already, the stored record decides any other value.
        # A copy's values are derived again, such as the gang's name from its own.
        if isinstance(claim.value, Template) and not (past.inherited or past.is_restore):
            templates = (each for each in written.values() if isinstance(each.value, Template))
            if any(each.value.raw == claim.value.raw and each.path[:-1] == path[:-1] for each in templates):
                return True
        # The rest were ours too, but something that has changed since makes them invalid.
        if claim.role == "scheduler" and result.scheduler_refused and claim.was is None:
            # That today's scheduler cannot take a restored cluster is no reason to take out another one.
            wanted = [block["name"].value for block in result.stack.schedulers if "name" in block]
            brought = past.brought_scheduler
            return claim.policy in result.stack.names and (brought is None or brought in wanted)
        if claim.role == "kueue" and paths.get(result.merged[0].value, kueue.QUEUE) is None:
            return (OBJECT, kueue.QUEUE) in left_out
        if claim.enforced and result.target.old is None:
            return False  # A guard that drops a default must not take out a value that was enforced earlier.
        replaced = path in written and not written[path].enforced
        return not replaced and equality.same(left_out.get((part.key, path)), value, path)

    upheld = {}
    for part, merged in pairs:
        if part.sent == part.stored and merged.value != part.sent:
            continue  # An old record in a manifest must not be the cause of a change to a running group.
        written = {write.rule.path: write.rule for write in merged.writes} if part.key in past.claims else {}
        if kept := [claim for claim in past.claims.get(part.key, ()) if holds(part, merged, written, *claim)]:
            upheld[part.key] = kept
    return upheld
