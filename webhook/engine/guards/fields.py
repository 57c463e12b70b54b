"""The fields and tests that several files of guards use."""

from webhook.documents import paths
from webhook.engine.guards.rules import GROUP, HEAD, WORKER, at, fact, given
from webhook.schedulers import kueue
from webhook.workloads import clusters, versions

cluster, spec, job = at("RayCluster"), at("RayCluster", "spec"), at("RayJob", "spec")
head, worker, group = at(HEAD), at(WORKER), at(GROUP)
head_ray, group_ray = at(HEAD, *clusters.RAY_CONTAINER), at(GROUP, *clusters.RAY_CONTAINER)
group_pod = at(GROUP, *clusters.POD)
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


def both(first: object, second: object) -> object:
    return first and second


def older(ray_version: str | None, than: tuple[int, int]) -> bool:
    """Whether a `rayVersion` is missing or older. KubeRay reads that field, whatever the image says."""
    version = versions.stated(ray_version)
    return version is None or version < than
