"""The order between a team's policies and the platform's, where a rank alone cannot express it."""

from collections.abc import Iterable, Mapping, Sequence

from webhook.documents.paths import Path, Step
from webhook.engine import model
from webhook.engine.model import Rule
from webhook.policy.model import Rank, Setting, Tie, is_teams

Block = Mapping[str, Setting]


def strongest_first(rules: Iterable[Rule]) -> list[Rule]:
    """Order one field's rules. A team's defaults go last if one of the platform's cannot be skipped.

    A rank cannot say that, because the platform's policies keep their own order, skippable or not.
    """
    ranked = sorted(rules, key=model.strength, reverse=True)
    if any(map(_is_fixed_default, ranked)):
        ranked.sort(key=_is_teams_default)
    # The platform's queue is enforced on the scheduler that was chosen, so no team's field may name another.
    if any(map(_is_enforced_scheduling, ranked)):
        ranked.sort(key=lambda each: is_teams(each.policy) and each.role != "scheduler")
    return ranked


def is_platforms_limit(rule: Rule) -> bool:
    return model.is_binding(rule) and not is_teams(rule.policy)


def against_limits(rules: Iterable[Rule], limits: Iterable[Rule]) -> frozenset[tuple[Rank, Path]]:
    """Identify a team's rules for a field that the platform enforces, or for one above or below it."""
    held = [each.path for each in limits if is_platforms_limit(each)]
    return frozenset(
        (rule.rank, rule.path)
        for rule in rules
        if is_teams(rule.policy) and any(all(map(_same_step, path, rule.path, strict=False)) for path in held)
    )


def permitted_removals(removals: Sequence[Rule], others: Iterable[Rule]) -> Sequence[Rule]:
    """Drop a team's removal of a field that holds a platform's limit, or an enforced scheduler's key."""
    if not any(is_teams(each.policy) for each in removals):
        return removals
    held = (each for each in others if is_platforms_limit(each) or _is_enforced_scheduling(each))
    holders = {each.path[:end] for each in held for end in range(1, len(each.path) + 1)}
    return [
        each
        for each in removals
        if not (is_teams(each.policy) and isinstance(each.path[-1], str) and each.path in holders)
    ]


def _is_enforced_scheduling(rule: Rule) -> bool:
    return model.is_binding(rule) and rule.role == "scheduler"


def _same_step(limit: Step, step: Step) -> bool:
    """A removal may name a list item by only some fields of its identity."""
    return set(limit) <= set(step) if isinstance(limit, tuple) and isinstance(step, tuple) else limit == step


def ties_in_order(ties: Iterable[Tie]) -> list[Tie]:
    by_setting: dict[Rule, Tie] = {tie.setting: tie for tie in ties}
    return [by_setting[setting] for setting in strongest_first(by_setting)]


def scheduler_blocks(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Take out of the teams' `scheduler` blocks whatever would undo the platform's."""
    platforms = [each for block in blocks for each in block.values() if not is_teams(each.policy)]
    kept = (_within(block, platforms) if is_teams(_any_of(block).policy) else block for block in blocks)
    return tuple(filter(None, kept))


def _within(block: Block, platforms: list[Setting]) -> Block:
    named = max((each for each in platforms if each.path[-1] == "name"), key=model.strength, default=None)
    own_name = block["name"].value if "name" in block else None
    is_rival = own_name is not None and (named is None or named.value != own_name)
    taken: set[object] = set()
    if not _any_of(block).enforced:
        taken = {each.path[-1] for each in platforms if _is_fixed_default(each)}
        if is_rival and "name" in taken:
            return {}
    if any(each.enforced for each in platforms):
        # Pods that have another scheduler's name, or no gang, would be outside an enforced queue.
        taken |= {"gang"} if is_rival and own_name == "custom" else {"gang", "schedulerName"}
    return {option: each for option, each in block.items() if option not in taken}


def _any_of(block: Block) -> Setting:
    return next(iter(block.values()))


def _is_fixed_default(rule: Rule) -> bool:
    return isinstance(rule, Setting) and not (rule.enforced or rule.skippable or is_teams(rule.policy))


def _is_teams_default(rule: Rule) -> bool:
    return isinstance(rule, Setting) and not rule.enforced and is_teams(rule.policy)
