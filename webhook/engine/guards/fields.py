"""The fields and tests that several files of guards use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import Path
from webhook.engine.guards.rules import (
    ANY_CONTAINER,
    GROUP,
    HEAD,
    SOME_CONTAINER,
    WORKER,
    Field,
    at,
    built,
    fact,
    given,
)
from webhook.schedulers import kueue
from webhook.workloads import clusters, pods, tokens, versions

cluster, spec, job = at("RayCluster"), at("RayCluster", "spec"), at("RayJob", "spec")
head, worker, group = at(HEAD), at(WORKER), at(GROUP)
head_ray, group_ray = at(HEAD, *clusters.RAY_CONTAINER), at(GROUP, *clusters.RAY_CONTAINER)
head_pod, group_pod = at(HEAD, *clusters.POD), at(GROUP, *clusters.POD)
autoscaler = at("RayCluster", *clusters.AUTOSCALER)
collector = at("RayCluster", "spec", "historyServerOptions", "collectorOptions")
tolerance = at("RayCluster", "spec", "gcsFaultToleranceOptions")

AUTOSCALING, VERSION, V2_VARIABLE = (
    spec("enableInTreeAutoscaling"),
    autoscaler("version"),
    head(*versions.V2_VARIABLE),
)
WORKERS, TLS, QUEUE = given(spec("workerGroupSpecs")), spec("tlsOptions", "enabled"), cluster(*kueue.QUEUE)
FT_ANNOTATION = cluster(*paths.annotation("ray.io/ft-enabled"))
SHUTDOWN, SELECTOR, MODE = job("shutdownAfterJobFinishes"), job("clusterSelector"), job("submissionMode")
RAY, PARENT, OLD, KUEUE_INSTALLED = (
    fact("ray_version"),
    fact("parent_object"),
    fact("old_object"),
    fact("has_kueue"),
)
OLD_CLUSTER, NAMESPACE, AUTH_MODE = fact("old_cluster"), fact("namespace"), cluster(*tokens.OPTIONS, "mode")


@dataclass(frozen=True)
class PodFields:
    """Makes the fields of one place that holds a pod: a group's template, a job's submitter or a Pod."""

    where: str
    path: Path
    """Leads to the pod's spec."""

    def spec(self, *steps: Any) -> Field:
        return Field(self.where, (*self.path, *steps))

    def metadata(self, *steps: Any) -> Field:
        return Field(self.where, (*self.path[:-1], "metadata", *steps))

    def container(self, kind: str) -> Callable[..., Field]:
        """Return a maker of the fields of whichever container of this list a policy sets."""
        return at(self.where, *self.path, kind, SOME_CONTAINER)

    def containers(self) -> list[Callable[..., Field]]:
        return [self.container(kind) for kind in pods.CONTAINER_LISTS]

    def in_any_container(self, *steps: str) -> list[Field]:
        """Return a field of all containers and of all init containers, for a guard about the whole pod."""
        return [self.spec(kind, ANY_CONTAINER, *steps) for kind in ("containers", "initContainers")]

    @property
    def built(self) -> Field:
        return built(self.spec())


TEMPLATES = PodFields(GROUP, clusters.POD)


def both(first: object, second: object) -> object:
    return first and second


def older(ray_version: str | None, than: tuple[int, int]) -> bool:
    """Whether a `rayVersion` is missing or older. KubeRay reads that field, whatever the image says."""
    version = versions.stated(ray_version)
    return version is None or version < than
