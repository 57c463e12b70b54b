"""Packs any number of scopes into a few hooks of bounded size.

A hook has one namespace selector, and the API server goes through every hook for every request. So scopes are
joined wherever that changes nothing, and widened where the limits below leave no choice.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from webhook.documents.selectors import Requirement
from webhook.registration import cel, scopes
from webhook.registration.scopes import Scope

MAX_HOOKS = 16
"""For each purpose. Up to two more take the scopes that are left over."""

MAX_CEL = 16_000
"""The characters of tests for each purpose. The API server compiles them again after every change."""

_FEW_NAMES = 32
"""Up to this many namespaces are listed in CEL. More get a hook of their own."""

_KEYS_TO_JOIN = 4

Selector = frozenset[Requirement]


@dataclass(frozen=True, slots=True)
class Packed:
    """What one hook is called for."""

    namespaces: Selector
    test: str


def pack(given: Iterable[Scope]) -> list[Packed]:
    """Return hooks that together cover every scope, in an order that depends on nothing but the scopes."""
    joined = _joined({(scope.namespaces, scope.test) for scope in _within_budget(given)})
    tests: dict[Selector, list[str]] = {}
    for selector, test in sorted(joined, key=lambda each: (_spelt(each[0]), each[1])):
        tests.setdefault(selector, []).append(test)
    hooks = [Packed(selector, cel.any_of(listed)) for selector, listed in tests.items()]

    few = [hook for hook in hooks if 0 < len(_names(hook.namespaces)) <= _FEW_NAMES]
    if len(few) > 1:
        hooks = [hook for hook in hooks if not 0 < len(_names(hook.namespaces)) <= _FEW_NAMES]
        each_in_its_own = (cel.all_of([cel.in_namespaces(_names(h.namespaces)), h.test]) for h in few)
        hooks.insert(0, Packed(_all_names(few), cel.any_of(each_in_its_own)))

    # The hook without a selector comes first. Those that only list names go last, since they widen least.
    hooks.sort(key=lambda hook: (bool(hook.namespaces), bool(_names(hook.namespaces))))
    kept, left = hooks[:MAX_HOOKS], hooks[MAX_HOOKS:]
    if by_name := [hook for hook in left if _names(hook.namespaces)]:
        kept.append(Packed(_all_names(by_name), cel.any_of(hook.test for hook in by_name)))
    if by_label := [hook for hook in left if not _names(hook.namespaces)]:
        everywhere = [] if kept[0].namespaces else [kept.pop(0)]
        kept.insert(0, Packed(frozenset(), cel.any_of(hook.test for hook in (*everywhere, *by_label))))
    return kept


def _within_budget(given: Iterable[Scope]) -> list[Scope]:
    """Widen the scopes that do not fit MAX_CEL: first those of the team whose tests are longest."""
    distinct = {scope for scope in given if scope.test != cel.FALSE}
    per_team: Counter[str] = Counter()
    for scope in distinct:
        per_team[scope.team] += len(scope.test)
    per_team[""] = 0

    fitted, spent = [], 0
    uses: Counter[str] = Counter()
    for scope in sorted(distinct, key=lambda s: (per_team[s.team], s.team, s.test, _spelt(s.namespaces))):
        names = _names(scope.namespaces)
        # Scopes with one test share it, and once they are many their names move into a selector.
        is_shared = uses[scope.test] > (0 if names else _FEW_NAMES)
        cost = 0 if is_shared else len(scope.test)
        if names and uses[scope.test] + len(names) <= _FEW_NAMES:
            cost += len(cel.in_namespaces(names))
        if cost and spent + cost > MAX_CEL:
            fitted.append(replace(scope, test=scope.wider_test))
        else:
            fitted.append(scope)
            spent += cost
            uses[scope.test] += len(names)
    return fitted


def _joined(pairs: set[tuple[Selector, str]]) -> set[tuple[Selector, str]]:
    """Join those with one test whose selectors differ only in the values that they allow for one label."""
    keys = Counter(each.key for selector, _ in pairs for each in selector if each.operator == "In")
    for key in sorted(keys, key=lambda key: (key != scopes.NAME_LABEL, -keys[key], key))[:_KEYS_TO_JOIN]:
        values: dict[tuple[Selector, str], set[str]] = {}
        others = set()
        for selector, test in pairs:
            on_key = [each for each in selector if each.key == key and each.operator == "In"]
            if len(on_key) == 1:
                values.setdefault((selector - {on_key[0]}, test), set()).update(on_key[0].values)
            else:
                others.add((selector, test))
        pairs = others | {
            (rest | {Requirement(key, "In", frozenset(allowed))}, test)
            for (rest, test), allowed in values.items()
        }
    return pairs


def _names(selector: Selector) -> frozenset[str]:
    """Return the namespaces that a selector lists, if that is all that it does."""
    if len(selector) == 1:
        (requirement,) = selector
        if requirement.key == scopes.NAME_LABEL and requirement.operator == "In":
            return requirement.values
    return frozenset()


def _all_names(hooks: list[Packed]) -> Selector:
    return frozenset([scopes.named(frozenset().union(*(_names(hook.namespaces) for hook in hooks)))])


def _spelt(selector: Selector) -> list[str]:
    return sorted(map(str, selector))
