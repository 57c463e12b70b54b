"""The Ray pods that need us although no Pod policy concerns them. `gangs` is what then edits them.

These go by the keys on the pod and not by today's policies, since a cluster keeps its scheduler for life.
"""

from webhook.documents import paths
from webhook.registration import cel
from webhook.schedulers import registry
from webhook.schedulers.contract import GANG_NAME, GANG_PREFIX, Scheduler
from webhook.workloads import pods

NODE_TYPE = "ray.io/node-type"

RAY_PODS = {"matchExpressions": [{"key": pods.CLUSTER_LABEL, "operator": "Exists"}]}
HEADS = {"matchLabels": {NODE_TYPE: "head"}}


def _in_our_gang(scheduler: Scheduler) -> str:
    key, value = next(iter(scheduler.gang.items()))
    named = f"{cel.text(key)}.startsWith({cel.literal(GANG_PREFIX)})" if value == GANG_NAME else cel.has(key)
    return cel.all_of([named, *(cel.negated(cel.has(alias)) for alias in scheduler.gang_aliases)])


def _is(node_type: str) -> str:
    return f"{cel.text(paths.label(NODE_TYPE))} == {cel.literal(node_type)}"


_SCHEDULERS = registry.SCHEDULERS.values()

MUST_BE_TOLD = cel.all_of(
    [
        cel.any_of(_in_our_gang(each) for each in _SCHEDULERS if each.description),
        f'{cel.CONTROLLER} == "RayCluster"',
    ]
)
"""Whether a pod has to be told the size of its gang."""

_MUST_BE_RELEASED = cel.any_of(
    [
        *(_in_our_gang(each) for each in _SCHEDULERS if each.gang),
        *(
            f"{cel.text(('spec', 'schedulerName'))} == {cel.literal(each.scheduler_name)}"
            for each in _SCHEDULERS
            if each.always_gangs
        ),
    ]
)

WORKERS_AND_CLEANUPS = (
    f"({_is('redis-cleanup')} ? {_MUST_BE_RELEASED} : {cel.negated(_is('head'))} && {MUST_BE_TOLD})"
)
"""Heads have a hook of their own, which fails closed. KubeRay makes no worker until the head exists, so a new
gang waits for us, while the workers of a running one are still replaced."""
