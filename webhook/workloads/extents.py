"""How small and how large a workload can be without an edit that the webhook sees.

`replicas` and `suspend` play no part here, because they change without one.
"""

from dataclasses import dataclass

from webhook.documents import paths, quantities
from webhook.documents.paths import Json
from webhook.workloads import clusters, pod_admission, sizes
from webhook.workloads.namespaces import Namespace

PODS = "pods"
"""Counts as a resource of which each pod takes one."""


@dataclass(frozen=True, slots=True)
class Extent:
    """Pods that are alike: the head, a worker group, a job's submitter or a single pod."""

    title: str
    spec: Json
    size: sizes.Amounts
    min_replicas: int = 1
    max_replicas: int = 1
    hosts: int = 1

    @property
    def unbounded(self) -> bool:
        return self.max_replicas >= clusters.UNLIMITED

    def each(self, resource: str) -> quantities.Amount:
        """Return one pod's amount. A negative one, which no pod can have, must not offset another group's."""
        return 1 if resource == PODS else max(self.size.get(resource, 0), 0)

    def most(self, resource: str) -> quantities.Amount:
        return self.max_replicas * self.hosts * self.each(resource)

    def least(self, resource: str) -> quantities.Amount:
        return self.min_replicas * self.hosts * self.each(resource)


def of_cluster(cluster: Json, namespace: Namespace) -> list[Extent]:
    """Return the head's extent, and then each worker group's."""
    head, *workers = sizes.pod_sets(cluster, namespace)
    return [Extent("the head", head.spec, head.size), *map(_of_workers, workers)]


def of_group(cluster: Json, group: Json, namespace: Namespace, *, is_head: bool) -> Extent:
    """Return one group's extent. The cluster's own groups are not read."""
    groups = {"headGroupSpec": group if is_head else None, "workerGroupSpecs": [] if is_head else [group]}
    return of_cluster({**cluster, "spec": {**(cluster.get("spec") or {}), **groups}}, namespace)[-1]


def of_pod(title: str, spec: Json, namespace: Namespace) -> Extent:
    admitted = pod_admission.admitted(spec, namespace)
    return Extent(title, admitted, sizes.pod_size(admitted))


def templates(cluster: Json) -> list[Json]:
    """Return the pod spec of each group, as it is written."""
    return [paths.get(group, clusters.POD) or {} for _, group in clusters.groups(cluster.get("spec") or {})]


def _of_workers(pod_set: sizes.PodSet) -> Extent:
    group = pod_set.group
    least = max(clusters.setting(group, "minReplicas"), 0)
    most = max(clusters.setting(group, "maxReplicas"), least)
    hosts = max(clusters.setting(group, "numOfHosts"), 1)
    return Extent(f"group {pod_set.name[:63]}", pod_set.spec, pod_set.size, least, most, hosts)
