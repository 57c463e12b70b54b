"""How small and how large a workload can be without an edit that the webhook sees.

`replicas` and `suspend` play no part here, because they change without one.
"""

from typing import Final

from webhook.documents import paths, quantities
from webhook.documents.frozen import Frozen
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, pod_builder, sizes
from webhook.workloads.namespaces import Namespace

PODS: Final = "pods"
"""Counts as a resource of which each pod takes one."""


class Extent(Frozen):
    """Pods that are alike: the head, a worker group, a job's submitter or a single pod."""

    def __init__(
        self,
        title: str,
        spec: Json,
        size: sizes.Amounts,
        min_replicas: int = 1,
        max_replicas: int = 1,
        hosts: int = 1,
    ) -> None:
        self.title = title
        self.spec = spec
        self.size = size
        self.min_replicas = min_replicas
        self.max_replicas = max_replicas
        self.hosts = hosts

    @property
    def unbounded(self) -> bool:
        return self.max_replicas >= clusters.UNLIMITED

    def each(self, resource: str) -> quantities.Amount:
        return 1 if resource == PODS else self.size.get(resource, 0)

    def most(self, resource: str) -> quantities.Amount:
        return self.max_replicas * self.hosts * self.each(resource)


def of_cluster(cluster: Json, namespace: Namespace) -> list[Extent]:
    """Return the head's extent, and then each worker group's."""
    spec = cluster.get("spec") or EMPTY
    head = of_group(cluster, spec.get("headGroupSpec") or {}, namespace, is_head=True)
    workers = spec.get("workerGroupSpecs") or ()
    return [head, *[of_group(cluster, group, namespace, is_head=False) for group in workers]]


def of_group(cluster: Json, group: Json, namespace: Namespace, *, is_head: bool) -> Extent:
    """Return one group's extent. The cluster's own groups are not read."""
    pod = pod_builder.sized_pod(cluster, group, is_head=is_head)
    size = sizes.admitted_size(pod, namespace)
    if is_head:
        return Extent("the head", pod, size)
    least = max(clusters.setting(group, "minReplicas"), 0)
    most = max(clusters.setting(group, "maxReplicas"), least)
    hosts = max(clusters.setting(group, "numOfHosts"), 1)
    return Extent(f"group {group.get('groupName') or ''}"[:70], pod, size, least, most, hosts)


def of_pod(title: str, spec: Json, namespace: Namespace) -> Extent:
    return Extent(title, spec, sizes.admitted_size(spec, namespace))


def totals(all_pods: list[Extent], *, at_most: bool) -> sizes.Amounts:
    """Add up each resource, and pods, at `maxReplicas` or else at `minReplicas`."""
    sums: sizes.Amounts = {}
    pods = 0
    for extent in all_pods:
        count = (extent.max_replicas if at_most else extent.min_replicas) * extent.hosts
        pods += count
        for resource, amount in extent.size.items():
            # No pod can have a negative amount, so one must not offset another group's.
            if amount.numerator > 0:
                sums[resource] = sums.get(resource, 0) + count * amount
    sums[PODS] = pods
    return sums


def templates(cluster: Json) -> list[Json]:
    """Return the pod spec of each group, as it is written."""
    spec = cluster.get("spec") or EMPTY
    groups = (spec.get("headGroupSpec"), *(spec.get("workerGroupSpecs") or ()))
    return [paths.get(group, clusters.POD) or {} for group in groups]
