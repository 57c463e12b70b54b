"""The Ray pods that must reach the webhook even if no Pod policy matches them. `gangs` edits them.

YuniKorn and Koordinator read a gang's size from each pod, so such a pod is "told" the size at admission. A
Redis cleanup pod is "released" from its gang, whose other members are gone by then.

Both are recognised by their own labels and annotations, and not by a policy's `match`, since a cluster keeps
its scheduler for life.
"""

from webhook.documents import paths
from webhook.policy.model import Policy
from webhook.registration import cel
from webhook.schedulers import registry
from webhook.schedulers.contract import GANG_NAME, GANG_PREFIX, Scheduler
from webhook.workloads import pods

NODE_TYPE = "ray.io/node-type"

RAY_PODS = {"matchExpressions": [{"key": pods.CLUSTER_LABEL, "operator": "Exists"}]}
CLEANUPS = {"matchLabels": {NODE_TYPE: "redis-cleanup"}}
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

CLEANUP_IN_GANG = cel.all_of([_is("redis-cleanup"), _MUST_BE_RELEASED])

WORKER_TO_BE_TOLD = cel.all_of([cel.negated(_is("head")), MUST_BE_TOLD])
"""Heads have a hook of their own, which fails closed. KubeRay makes no worker until the head exists, so a new
gang waits for us, while the workers of a running one are still replaced."""


def makes_gangs_to_tell(policy: Policy) -> bool:
    """Whether a policy could give a cluster a scheduler whose pods have to be told their gang."""
    named = (
        body.scheduler["name"].value for body in (policy.defaults, policy.enforce) if "name" in body.scheduler
    )
    others = [each.name for each in _SCHEDULERS if not each.description]
    return policy.kind == "RayCluster" and any(name not in others for name in named)
