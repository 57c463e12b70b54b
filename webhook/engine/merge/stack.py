"""The policies that match one object, put together once and then reused for every object that they match."""

from collections.abc import Iterable
from dataclasses import dataclass

from webhook.documents.paths import Json
from webhook.engine.cache import Weighed
from webhook.engine.merge import adjustments, containers, teams
from webhook.engine.model import Part
from webhook.policy.matchers import Select
from webhook.policy.model import GroupEntry, Mirror, Policy, Setting
from webhook.schedulers.contract import Scheduler
from webhook.workloads import clusters
from webhook.workloads.kinds.adapter import Kind, PartType
from webhook.workloads.kinds.raycluster import HEAD, WORKER


@dataclass(frozen=True, slots=True, eq=False)
class Extras:
    """The settings that follow from a `scheduler` or `kueue` block: for the object, and for each group."""

    own: tuple[Setting, ...] = ()
    group: tuple[Setting, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Choice(Extras):
    """The settings for the scheduler that an object gets."""

    scheduler: Scheduler | None = None
    """The scheduler to record. None where KubeRay's operator is in charge."""


class Stack(Weighed):
    def __init__(self, kind: Kind, policies: tuple[Policy, ...], skipped: frozenset[str]) -> None:
        bodies = [policy.enforce for policy in policies]
        self.enforces = any(bodies)
        bodies += [policy.defaults for policy in policies if policy.name not in skipped]
        self.policies = policies
        self.names = tuple(policy.name for policy in policies)
        self.has_teams = any(policy.id.namespace for policy in policies)
        self.broken = tuple(policy for policy in policies if policy.load_error)
        self.settings = [setting for body in bodies for setting in body.settings]
        self.schedulers = teams.scheduler_blocks([body.scheduler for body in bodies if body.scheduler])
        self.enforces_scheduler = any(each.enforced for block in self.schedulers for each in block.values())
        self.kueue = [setting for body in bodies for setting in body.kueue.values()]
        self.ties = teams.ties_in_order(tie for body in bodies for tie in body.ties)
        self.turns_autoscaling_on = any(s.path == clusters.AUTOSCALING and s.value for s in self.settings)
        groups = [entry for body in bodies for entry in body.groups]
        in_groups = [setting for entry in groups for setting in entry.settings]
        implied = [setting for entry in groups for setting in entry.autoscaler]
        self.reaches_autoscaler = bool(implied)
        self.mirrors_images = any(isinstance(each.value, Mirror) for each in self.settings)
        self.varies = any(
            s.enforced and adjustments.varies(s) for s in (*self.settings, *self.kueue, *in_groups)
        )
        """Whether an author can change what `enforce` asks for, through a substitution's source."""
        self.needs_layout = frozenset(
            part_type
            for part_type, settings in (
                (kind.part, self.settings + implied),
                (HEAD, in_groups),
                (WORKER, in_groups),
            )
            if any(containers.needs_layout(setting, part_type) for setting in settings)
        )
        self.container_names = containers.names_in((*self.settings, *implied, *in_groups))
        self._when_fixed = {role: _GroupEntries(groups, role, autoscaling=False) for role in (HEAD, WORKER)}
        self._when_scaling = {role: _GroupEntries(groups, role, autoscaling=True) for role in (HEAD, WORKER)}
        self.size = 4096 + 64 * (len(policies) + len(self.settings) + 8 * len(groups))

    def entries_for(self, part: Part, autoscaling: bool) -> tuple[GroupEntry, ...]:
        """Return the `groups` entries that select a head or a worker group."""
        known = (self._when_scaling if autoscaling else self._when_fixed)[part.type]
        if not known.vary:
            return known.all
        picked = known.picking(part.group or "", part.visible)
        if part.with_teams is None:
            return picked
        also = known.picking(part.group or "", part.with_teams)
        limits = (each for each in also if any(map(teams.is_platforms_limit, each.settings)))
        return tuple(filter({*picked, *limits}.__contains__, known.all))


class _GroupEntries:
    """The `groups` entries that can apply to one role, each with the exclusions that can."""

    def __init__(self, groups: Iterable[GroupEntry], role: PartType, *, autoscaling: bool) -> None:
        self.tests: list[tuple[GroupEntry, list[Select]]] = []
        for entry in groups:
            exclusions = [each for each in entry.exclude if each.admits(role.name, autoscaling=autoscaling)]
            if entry.select.admits(role.name, autoscaling=autoscaling) and all(
                e.reads_group for e in exclusions
            ):
                self.tests.append((entry, exclusions))
        self.all = tuple(entry for entry, _ in self.tests)
        self.vary = any(exclusions or entry.select.reads_group for entry, exclusions in self.tests)

    def picking(self, name: str, group: Json) -> tuple[GroupEntry, ...]:
        return tuple(
            [
                entry
                for entry, exclusions in self.tests
                if entry.select.picks(name, group)
                and not (exclusions and any(e.picks(name, group) for e in exclusions))
            ]
        )
