"""Guards for what KubeRay refuses in a RayJob's own fields."""

from collections.abc import Iterator

from webhook.documents import paths
from webhook.engine.guards.fields import (
    MODE,
    SELECTOR,
    SHUTDOWN,
    both,
    job,
)
from webhook.engine.guards.rules import Guard, given
from webhook.workloads import clusters, parents


def jobs() -> Iterator[Guard]:
    strategy, retries = job("deletionStrategy"), job("backoffLimit")
    # fmt: off
    yield Guard("the job selects an existing cluster, which must not be shut down", (SELECTOR, SHUTDOWN), both)
    yield Guard("the job selects an existing cluster, which must not be deleted or scaled down",
                (SELECTOR, strategy, given(job())),
                lambda chosen, _, whole: chosen and parents.deletions(whole) & {"DeleteCluster", "DeleteWorkers"})
    yield Guard("KubeRay refuses shutdownAfterJobFinishes beside deletionRules or DeleteNone",
                (strategy, SHUTDOWN, given(job())),
                lambda rules, on, whole: on and (rules.get("deletionRules") or "DeleteNone" in parents.deletions(whole)))
    yield Guard("KubeRay refuses a TTL without shutdownAfterJobFinishes",
                (job("ttlSecondsAfterFinished"), SHUTDOWN), lambda ttl, on: ttl and not on)
    yield Guard("KubeRay refuses a suspended job without shutdownAfterJobFinishes",
                (given(job("suspend")), SHUTDOWN), lambda suspended, on: suspended and not on)
    yield Guard("KubeRay refuses DeleteWorkers with autoscaling",
                (strategy, given(job("rayClusterSpec", "enableInTreeAutoscaling")), given(job())),
                lambda _, on, whole: on and "DeleteWorkers" in parents.deletions(whole))
    yield Guard("KubeRay refuses backoffLimit with a clusterSelector", (retries, SELECTOR), both)
    yield Guard("KubeRay refuses backoffLimit in InteractiveMode",
                (retries, MODE), lambda count, mode: count and mode == "InteractiveMode")
    for field in (job("submitterPodTemplate"), job("submitterConfig"), SELECTOR):
        yield Guard(f"KubeRay refuses {field.path[-1]} in SidecarMode",
                    (field, MODE), lambda _, mode: mode == "SidecarMode")
    yield Guard("in SidecarMode, KubeRay refuses any restartPolicy but Never on the head",
                (given(job("rayClusterSpec", "headGroupSpec", *clusters.POD, "restartPolicy")), MODE),
                lambda policy, mode: mode == "SidecarMode" and policy != "Never")
    yield Guard("the submitter would have no image, since the job has no cluster to take one from",
                (job("submitterPodTemplate"),), lambda template: not paths.get(template, ("spec", "containers", 0, "image")))
    yield Guard("a Job refuses restartPolicy: Always",
                (job("submitterPodTemplate", "spec", "restartPolicy"),), lambda policy: policy == "Always")
    # fmt: on
