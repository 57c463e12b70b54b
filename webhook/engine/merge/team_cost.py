"""Estimates the work that a team's policies ask for on one object, before any of it is done.

A policy's size is limited when it is applied, but its work is that size times the object's groups and
containers. The unit is one value set in one place, which takes a few microseconds.
"""

from webhook.documents import paths
from webhook.documents.paths import EMPTY
from webhook.engine.cache import Cache
from webhook.engine.merge.stack import Stack
from webhook.engine.model import Part
from webhook.policy.model import EVERY_CONTAINER, Body, Setting
from webhook.workloads import pods

# Each of these costs about as much as setting this many values.
_COMPILING = 40
_TIE = 5


class _Counts:
    """How many values a stack's team policies have for one kind of part."""

    def __init__(self, stack: Stack, in_groups: bool) -> None:
        teams = [
            body for each in stack.policies if each.id.namespace for body in (each.defaults, each.enforce)
        ]
        own = _settings(teams, in_groups)
        everyones = _settings(
            [body for each in stack.policies for body in (each.defaults, each.enforce)], in_groups
        )
        sidecars = {
            each.path for each in own if each.path[-1] == "image" and EVERY_CONTAINER not in each.path
        }
        self.per_container = sum(EVERY_CONTAINER in each.path for each in own)
        self.fixed = len(own) + len(sidecars) * sum(EVERY_CONTAINER in each.path for each in everyones)
        if in_groups:
            self.fixed += sum(len(body.groups) + _TIE * len(body.ties) for body in teams)


def estimate(object_parts: list[Part], stack: Stack, cache: Cache) -> int:
    """Count every part, and the compiling of the largest one's plan, which no later limit can cut short."""
    own, in_groups = cache.get(_Counts, stack, False), cache.get(_Counts, stack, True)
    values = [_values(part, own if part.group is None else in_groups) for part in object_parts]
    return sum(values) + _COMPILING * max(values)


def _values(part: Part, counts: _Counts) -> int:
    if not (counts.per_container and part.type.pod):
        return counts.fixed
    pod = paths.get(part.authored, part.type.pod) or EMPTY
    present = sum(len(pod.get(key) or ()) for key in pods.CONTAINER_LISTS)
    return counts.fixed + counts.per_container * present


def _settings(bodies: list[Body], in_groups: bool) -> list[Setting]:
    if in_groups:
        return [each for body in bodies for entry in body.groups for each in entry.settings]
    return [each for body in bodies for each in body.settings]
