"""The policies that match one object, merged once and then reused for every object that they match."""

import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from webhook.documents.paths import Path
from webhook.engine import adjusting, layouts, leaves
from webhook.engine.facts import Environment
from webhook.engine.plans import Plan
from webhook.engine.scopes import HEAD, WORKER, Note, Scope
from webhook.policy import kuberay
from webhook.policy.matchers import Select
from webhook.policy.model import GroupEntry, Policy, Setting
from webhook.workloads import clusters

_NOT_FOR = {HEAD: kuberay.WORKER_ONLY, WORKER: kuberay.HEAD_ONLY}
_LOCATIONS: dict[str, Path] = {HEAD: ("spec", "headGroupSpec"), WORKER: ("spec", "workerGroupSpecs")}

# A plan takes about 10 KiB, and a cluster uses three or more.
_MOST_PLANS = 1024
_MOST_REMEMBERED = 128

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True, eq=False)
class Extras:
    """Settings that follow from a `scheduler` or `kueue` block, for the object and for each group."""

    own: tuple[Setting, ...] = ()
    group: tuple[Setting, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class _Entries:
    """The `groups` entries that can apply to one role."""

    entries: tuple[GroupEntry, ...]
    tests: tuple[tuple[GroupEntry, list[Select]], ...] | None
    """Each entry with the exclusions that can apply, if any entry depends on the group."""


class Stack:
    def __init__(
        self, planner: "Planner", kind: str, policies: tuple[Policy, ...], skipped: frozenset[str]
    ) -> None:
        bodies = [policy.enforce for policy in policies]
        self.enforces = any(bodies)
        bodies += [policy.defaults for policy in policies if policy.name not in skipped]
        self.policies = policies
        self.names = tuple(policy.name for policy in policies)
        self.settings = [setting for body in bodies for setting in body.settings]
        self.schedulers = tuple(body.scheduler for body in bodies if body.scheduler)
        self.enforces_scheduler = any(policy.enforce.scheduler for policy in policies)
        self.kueue = [setting for body in bodies for setting in body.kueue.values()]
        self.ties = [tie for body in bodies for tie in body.ties]
        self.ties.sort(key=lambda tie: leaves.strength(tie.setting), reverse=True)
        self.turns_autoscaling_on = any(s.path == clusters.AUTOSCALING and s.value for s in self.settings)

        groups = [entry for body in bodies for entry in body.groups]
        every = (*self.settings, *self.kueue, *(each for entry in groups for each in entry.settings))
        self.varies = any(each.enforced and adjusting.varies(each) for each in every)
        """Whether an author can change what `enforce` asks for through a substitution's source."""
        self.planner = planner
        self._plan = planner.plan
        self._remembered: dict[Hashable, Any] = {}
        self._entries = {
            (role, on): _entries(groups, role, autoscaling=on)
            for role in (HEAD, WORKER)
            for on in (False, True)
        }
        self.reads_layout = {
            kind: any(layouts.matters(setting, kind) for setting in self.settings),
            **dict.fromkeys(
                (HEAD, WORKER), any(layouts.matters(s, HEAD) for e in groups for s in e.settings)
            ),
        }

    def plan(self, scope: Scope, autoscaling: bool, scheduler: Extras | None, kueue: Extras | None) -> Plan:
        """Return today's plan for a scope."""
        place = scope.place
        layout = layouts.read(scope.authored, place) if self.reads_layout[place] else None
        entries = None
        if scope.name is not None:
            known = self._entries[place, autoscaling]
            entries = known.entries if known.tests is None else _picked(known.tests, scope, scope.name)
        compile = self._plan if not layout or layouts.is_small(layout) else self._plan.__wrapped__
        return compile(self, place, autoscaling, entries, layout, scheduler, kueue)

    def remember(self, make: Callable[..., _T], *arguments: Hashable) -> _T:
        """Return `make(self, *arguments)`, which is worked out once."""
        key = (make, arguments)
        if key not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = make(self, *arguments)
        result: _T = self._remembered[key]
        return result


class Planner:
    """Compiles stacks and plans on first use, and keeps the latest."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.stack = functools.lru_cache(_MOST_PLANS)(functools.partial(Stack, self))
        self.plan = functools.lru_cache(_MOST_PLANS)(self._compile)

    def _compile(
        self,
        stack: Stack,
        place: str,
        autoscaling: bool,
        entries: tuple[GroupEntry, ...] | None,
        layout: layouts.Layout | None,
        *extras: Extras | None,
    ) -> Plan:
        if entries is None:
            settings = [*stack.settings, *(each for extra in extras if extra for each in extra.own)]
        else:
            settings = [
                each for entry in entries for each in entry.settings if each.path[0] not in _NOT_FOR[place]
            ]
            settings += (each for extra in extras if extra for each in extra.group)
        settings = layouts.fit(settings, place, layout)
        return self.storable(settings if autoscaling else without_autoscaler(settings), place)

    def storable(self, settings: Iterable[Setting], place: str) -> Plan:
        """Make a plan of the settings that the installed CRD has fields for."""
        kind, start = location(place)
        kept, lost = [], []
        for setting in settings:
            if self.environment.keeps(kind, (*start, *setting.path)):
                kept.append(setting)
            elif not isinstance(setting.value, adjusting.KINDS):
                reason = f"the installed {kind} CRD has no such field; upgrade KubeRay and its CRDs"
                lost.append(Note("guarded", setting, reason))
        return Plan(kept, place, tuple(lost))


def location(place: str) -> tuple[str, Path]:
    return ("RayCluster", _LOCATIONS[place]) if place in _LOCATIONS else (place, ())


def without_autoscaler(settings: Iterable[Setting]) -> list[Setting]:
    return [setting for setting in settings if setting.path[:2] != clusters.AUTOSCALER]


def _entries(groups: list[GroupEntry], role: str, *, autoscaling: bool) -> _Entries:
    tests = []
    for entry in groups:
        exclusions = [each for each in entry.exclude if each.admits(role, autoscaling=autoscaling)]
        if entry.select.admits(role, autoscaling=autoscaling) and all(
            each.reads_group for each in exclusions
        ):
            tests.append((entry, exclusions))
    varies = any(exclusions or entry.select.reads_group for entry, exclusions in tests)
    return _Entries(tuple(entry for entry, _ in tests), tuple(tests) if varies else None)


def _picked(
    tests: Iterable[tuple[GroupEntry, list[Select]]], scope: Scope, name: str
) -> tuple[GroupEntry, ...]:
    picked = []
    for entry, exclusions in tests:
        if entry.select.picks(name, scope.visible):
            for exclusion in exclusions:
                if exclusion.picks(name, scope.visible):
                    break
            else:
                picked.append(entry)
    return tuple(picked)
