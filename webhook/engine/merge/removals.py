"""Takes out of a part what `enforce` says is absent. The other rules are then merged into what is left."""

from collections.abc import Iterable, Sequence
from typing import Any

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Item, Json, Path, Step
from webhook.engine import messages, model
from webhook.engine.merge import teams
from webhook.engine.merge.field import Walk
from webhook.engine.model import ADJUSTMENTS, Remembered, Rule, Write
from webhook.policy.model import Absent


def split(rules: Sequence[Rule]) -> tuple[Sequence[Rule], Sequence[Rule]]:
    """Return the removals that count, and the rules that they leave standing.

    A removal beats every weaker rule for its field and for those inside it, and yields to a stronger value.
    """
    removals = [each for each in rules if isinstance(each.value, Absent)]
    if not removals:
        return (), rules
    others = [each for each in rules if not isinstance(each.value, Absent)]
    removals = list(teams.permitted_removals(removals, others))
    given = _strongest(each for each in others if not isinstance(each.value, ADJUSTMENTS))
    removals = [
        r for r in removals if r.path not in given or model.strength(given[r.path]) <= model.strength(r)
    ]
    binding = Paths(each for each in removals if model.is_binding(each))
    return removals, [
        each
        for each in others
        if all(model.strength(each) > model.strength(r) for r in binding.over(each.path))
    ]


def found(value: Json, path: Path) -> list[Any]:
    """Return what a removal at a path would take out: a field's value, or every item of that name."""
    step = path[-1]
    if isinstance(step, tuple):
        return [item for item in paths.get(value, path[:-1]) or () if paths.find([item], step) == 0]
    return [] if (held := paths.get(value, path)) is None else [held]


def _strongest(rules: Iterable[Rule]) -> dict[Path, Rule]:
    return {each.path: each for each in sorted(filter(model.is_binding, rules), key=model.strength)}


class Paths:
    """Some removals, by the paths that they cover."""

    def __init__(self, removals: Iterable[Rule]) -> None:
        self._by_path: dict[Path, list[Rule]] = {}
        for each in removals:
            self._by_path.setdefault(_by_first_field(each.path), []).append(each)

    def over(self, path: Path) -> list[Rule]:
        """Return those that remove the field at a path, or something that holds it."""
        found = (
            r for end in range(1, len(path) + 1) for r in self._by_path.get(_by_first_field(path[:end]), ())
        )
        return [each for each in found if _names(each.path[-1], path[len(each.path) - 1])]


def _by_first_field(path: Path) -> Path:
    """A removal may name a list item by only the first fields of its identity."""
    return (*path[:-1], path[-1][:1]) if isinstance(path[-1], tuple) else path


def _names(removed: Step, step: Step) -> bool:
    return (
        set(removed) <= set(step)
        if isinstance(removed, tuple) and isinstance(step, tuple)
        else removed == step
    )


class Remover:
    """Carries removals out in one walk."""

    def __init__(self, removals: Iterable[Rule], depth: int = 0) -> None:
        self._here: dict[Any, list[Rule]] = {}
        below: dict[Any, list[Rule]] = {}
        for each in sorted(removals, key=model.strength, reverse=True):
            (self._here if len(each.path) == depth + 1 else below).setdefault(each.path[depth], []).append(
                each
            )
        self._inner = {step: Remover(each, depth + 1) for step, each in below.items()}
        self._identities = {
            tuple(key for key, _ in step): None for step in self._here if isinstance(step, tuple)
        }

    def remove(self, value: Any, walk: Walk) -> Any:
        return self._from_list(value, walk) if type(value) is list else self._from_map(value, walk)

    def _from_map(self, value: Json, walk: Walk) -> Json:
        gone = []
        for key, rules in self._here.items():
            if value.get(key) is not None and (rule := _removing(rules, value[key])):
                gone.append(key)
                _note(rule, value[key], walk)
        result = {key: inner for key, inner in value.items() if key not in gone} if gone else value
        for key, inner in self._inner.items():
            if result.get(key) is not None and (rest := inner.remove(result[key], walk)) is not result[key]:
                result = {**result, key: rest}
        return result

    def _from_list(self, items: list[Json], walk: Walk) -> list[Json]:
        for rule in filter(model.is_binding, self._here.get(0, ())):
            walk.findings.append(
                model.finding("denied", rule, messages.FIRST_CONTAINER, walk.sources.part.key)
            )
        result: list[Json] = []
        removed: dict[Rule, list[Json]] = {}
        for item in items:
            remover = _removing(self._naming(item), item)
            (removed.setdefault(remover, []) if remover else result).append(item)
        for rule, gone in removed.items():
            _note(rule, gone[: records.MOST_REMOVED_ITEMS], walk)
        changed, find = len(result) < len(items), paths.Finder(result).find
        for step, inner in self._inner.items():
            if (index := find(step)) is not None and (
                rest := inner.remove(result[index], walk)
            ) is not result[index]:
                result[index], changed = rest, True
        return result if changed else items

    def _naming(self, item: Json) -> list[Rule]:
        steps: Iterable[Item] = (paths.item_of(item, identity) for identity in self._identities)
        # The strongest rule for a name decides.
        return [rule for step in steps for rule in self._here.get(step, ())[:1]]


def _removing(rules: list[Rule], value: Any) -> Rule | None:
    """Return the rule that takes a value out. An earlier removal holds only against what it removed."""
    return next((r for r in rules if not isinstance(r, Remembered) or model.was_removed(value, r)), None)


def _note(rule: Rule, was: Any, walk: Walk) -> None:
    if isinstance(rule, Remembered):
        text = rule.entry
    else:
        steps = records.steps_of(rule.path)
        text = records.entry_text(records.Entry(rule.policy, steps, enforced=True, was=was, absent=True))
    walk.writes.append(Write(rule, text, was))
    part = walk.sources.part
    # A request that comes back without the value has nothing to be told.
    if paths.get(part.sent, rule.path) == paths.get(part.authored, rule.path):
        walk.findings.append(model.finding("overridden", rule, "", part.key, None, was))
