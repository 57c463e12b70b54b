"""The lists of a pod that are sets, and how a policy's items add up with those that a list has."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from webhook.documents.paths import EMPTY, Json, Path

MOST_ITEMS = 256

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_TERM_FIELDS = ("matchExpressions", "matchFields")


class TooLong(Exception):
    """A list has more items, or two node affinities multiply to more terms, than a request may cost."""

    def __init__(self) -> None:
        super().__init__(f"the list would have more than {MOST_ITEMS} items")


@dataclass(frozen=True, slots=True)
class SetRule:
    """Items are told apart by their identity. An enforced item replaces its match, and a default yields."""

    identity: Callable[[Any], Hashable]
    name: Callable[[Any], Hashable] | None = None
    """The part of its identity by which an item is removed, if that is not all of it."""
    later_wins: bool = False
    """Whether the order matters, so that defaults go first and enforced items last."""
    opposite: str = ""
    """The sibling list with the opposite meaning, as `drop` is to `add`. A default skips the items in it."""

    def with_defaults(self, have: list[Any], items: list[Any]) -> list[Any]:
        missing = self.without(items, have)
        return [*missing, *have] if self.later_wins else [*have, *missing]

    def with_enforced(self, have: list[Any], items: list[Any]) -> list[Any]:
        if self.later_wins:
            return [*self.without(have, items), *items]
        enforced = {self.identity(item): item for item in items}
        return [*(enforced.get(self.identity(item), item) for item in have), *self.without(items, have)]

    def namesakes(self, have: list[Any], items: list[Any]) -> list[Any]:
        wanted = set(map(self.identity, items))
        return [item for item in have if self.identity(item) in wanted]

    def without_named(self, have: list[Any], items: list[Any]) -> list[Any]:
        """Remove what an `absent` names."""
        return replace(self, identity=self.name or self.identity).without(have, items)

    def without(self, have: list[Any], items: list[Any]) -> list[Any]:
        unwanted = set(map(self.identity, items))
        return [item for item in have if self.identity(item) not in unwanted]


@dataclass(frozen=True, slots=True)
class TermRule:
    """Affinity terms. A default is used whole or not at all, and enforced terms hold beside the others."""

    with_enforced: Callable[[list[Json], list[Json]], list[Json]]


Rule = SetRule | TermRule


def _source(item: Json) -> Hashable:
    return tuple((item.get(kind) or EMPTY).get("name") for kind in ("configMapRef", "secretRef"))


def _all_terms(have: list[Json], terms: list[Json]) -> list[Json]:
    return [*have, *(term for term in terms if term not in have)]


def _both_requirements(have: list[Json], terms: list[Json]) -> list[Json]:
    """Combine required node terms, of which a node must meet any one, so that it meets one of each list."""
    if not have:
        return terms
    result = []
    for own in have:
        narrowed = [_narrowed(own, term) for term in terms]
        # An empty term matches no node, and adding to it would make it match some.
        result += [own] if own in narrowed or not any(map(own.get, _TERM_FIELDS)) else narrowed
        if len(result) > MOST_ITEMS:
            raise TooLong
    return result


def _narrowed(own: Json, term: Json) -> Json:
    return own | {
        field: _all_terms(own.get(field) or [], term[field]) for field in _TERM_FIELDS if term.get(field)
    }


_BY_NAME = SetRule(lambda item: item.get("name"))
_BY_VALUE = SetRule(lambda item: item)

_RULES: dict[Path, Rule] = {
    ("dnsConfig", "options"): _BY_NAME,
    ("dnsConfig", "searches"): _BY_VALUE,
    ("securityContext", "sysctls"): _BY_NAME,
    ("securityContext", "supplementalGroups"): _BY_VALUE,
    ("capabilities", "add"): SetRule(_BY_VALUE.identity, opposite="drop"),
    ("capabilities", "drop"): SetRule(_BY_VALUE.identity, opposite="add"),
    (_REQUIRED, "nodeSelectorTerms"): TermRule(_both_requirements),
    ("nodeAffinity", _PREFERRED): TermRule(_all_terms),
    **{
        (kind, strength): TermRule(_all_terms)
        for kind in ("podAffinity", "podAntiAffinity")
        for strength in (_REQUIRED, _PREFERRED)
    },
}
_ENV_FROM = SetRule(lambda item: (item.get("prefix") or "", _source(item)), _source, later_wins=True)


def rule_for(path: Path) -> Rule | None:
    """Return the rule for a path that holds a list, if that is one of those that add up."""
    return _ENV_FROM if path[-1:] == ("envFrom",) else _RULES.get(path[-2:])


def tolerates(have: Json, wanted: Json) -> bool:
    """Whether one toleration tolerates every taint that another does."""
    if have.get("effect") not in (None, "", wanted.get("effect")):
        return False
    if have.get("operator") == "Exists":
        return have.get("key") in (None, "", wanted.get("key"))
    return _comparison(have) == _comparison(wanted)


def _comparison(toleration: Json) -> tuple[str, str, str]:
    return toleration.get("key") or "", toleration.get("operator") or "Equal", toleration.get("value") or ""
