"""The table of values that break a valid object. `rules` explains a row, and `guarding` acts on them.

What is wrong in any object, such as a negative timeout, is refused when the policy is loaded.
"""

from collections.abc import Callable, Iterator

from webhook.documents import paths
from webhook.documents.paths import named
from webhook.engine import faults
from webhook.engine.rules import GROUP, SOME, SOME_CONTAINER, WHICH, Field, Guard, Index, at, fact, given
from webhook.engine.scopes import HEAD, WORKER
from webhook.schedulers import kueue
from webhook.workloads import clusters, parents, pods, versions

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


_INCREMENTAL = "NewClusterWithIncrementalUpgrade"


def _on(first: object, second: object) -> object:
    return first and second


def _autoscaling() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses autoscalerOptions.version beside the head's RAY_enable_autoscaler_v2",
                (VERSION, V2_VARIABLE, AUTOSCALING), lambda _, variable, on: variable and on)
    yield Guard("KubeRay refuses RAY_enable_autoscaler_v2 on the head while autoscaling is off",
                (V2_VARIABLE, AUTOSCALING), lambda variable, on: versions.turns_v2_on(variable) and not on)
    yield Guard("with autoscaler version v2, KubeRay refuses any restartPolicy but Never",
                (VERSION, group_pod("restartPolicy"), AUTOSCALING),
                lambda version, policy, on: on and version == "v2" and policy and policy != "Never")
    yield Guard("autoscaler v2 needs Ray 2.10 or later",
                (VERSION, RAY), lambda version, ray: version == "v2" and ray and ray < (2, 10))
    for field in ("idleTimeoutSeconds", "priority"):
        yield Guard(f"KubeRay refuses a group's {field} unless autoscaler v2 is chosen explicitly",
                    (worker(field), VERSION, V2_VARIABLE),
                    lambda value, version, variable, field=field: (value or field != "priority")
                    and version != "v2" and not versions.turns_v2_on(variable))
    yield Guard("KubeRay refuses a group's priority unless rayVersion is 2.56 or later",
                (worker("priority"), spec("rayVersion")), lambda value, ray: value and faults.older(ray, (2, 56)))
    yield Guard("KubeRay refuses autoscaling with a suspended group", (worker("suspend"), AUTOSCALING), _on)
    yield Guard("Ray's autoscaler crashes on a cluster without worker groups",
                (AUTOSCALING, WORKERS), lambda on, workers: on and not workers)
    yield Guard("Ray's autoscaler needs each group's CPU count: a limit, num-cpus, or from Ray 2.41 a request",
                (given(group()), AUTOSCALING, RAY), lambda each, on, ray: on and faults.lacks_cpus(each, ray))
    yield Guard("KubeRay refuses autoscaling in a RayJob whose deletionStrategy has DeleteWorkers",
                (AUTOSCALING, PARENT, given(cluster(*parents.DELETES_WORKERS))),
                lambda on, parent, marked: on and (faults.deletes_workers(parent) if parent else marked))
    yield Guard("KubeRay needs autoscaling in a RayService that upgrades incrementally", (PARENT, AUTOSCALING),
                lambda parent, on: not on and paths.get(parent, ("spec", "upgradeStrategy", "type")) == _INCREMENTAL)
    yield Guard("KubeRay sets KUBERAY_GEN_AUTOSCALER_START_CMD itself and refuses another",
                (autoscaler("env", named("KUBERAY_GEN_AUTOSCALER_START_CMD")),))
    # fmt: on


def _groups() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses minReplicas above maxReplicas",
                (worker("maxReplicas"), worker("minReplicas")), lambda most, least: (least or 0) > most)
    yield Guard("it is below the group's replicas, so the cluster would shrink",
                (worker("maxReplicas"), given(worker("replicas"))), lambda most, now: (now or 0) > most,
                defaults_only=True)
    for parameter in ("num-cpus", "num-gpus", "memory", "resources"):
        yield Guard(f"KubeRay refuses a group's resources beside the start parameter {parameter}",
                    (group("rayStartParams", parameter), group("resources")), _on)
    yield Guard("KubeRay refuses the start parameter labels; use the group's labels",
                (group("rayStartParams", "labels"),))
    yield Guard("before Ray 2.45, `ray start` exits on the labels that KubeRay passes",
                (RAY, group("labels", SOME)), lambda ray, value: ray < (2, 45) and value is not None)
    yield Guard("KubeRay refuses upgradeStrategy on a cluster that a RayJob or RayService made",
                (spec("upgradeStrategy", "type"), given(cluster(*paths.label(parents.ORIGIN_LABEL)))),
                lambda _, origin: origin in ("RayJob", "RayService"))
    yield Guard("in SidecarMode, KubeRay refuses any restartPolicy but Never on the head",
                (given(cluster(*paths.label(parents.SUBMISSION_LABEL))), head(*clusters.POD, "restartPolicy")),
                lambda mode, policy: mode == "SidecarMode" and policy and policy != "Never")
    yield Guard("KubeRay adds a container named autoscaler itself",
                (head(*clusters.POD, "containers", named("autoscaler")), AUTOSCALING), _on)
    yield Guard("KubeRay adds an init container named wait-gcs-ready itself",
                (worker(*clusters.POD, "initContainers", named("wait-gcs-ready")),))
    yield Guard("the autoscaler would mount a volume that the head does not have",
                (autoscaler("volumeMounts", SOME), given(head(*clusters.POD, "volumes"))),
                lambda mount, volumes: mount.get("name") != "ray-logs" and faults.unbacked(mount, volumes))
    for sidecar in (autoscaler, collector):
        yield from _resources(sidecar)
    for field in (spec("managedBy"), tolerance("backend")):
        yield Guard("the field cannot change once the cluster exists", (fact("old_cluster"), field),
                    lambda old, value, path=field.path: paths.get(old, path) not in (None, value))
    # fmt: on


def _fault_tolerance() -> Iterator[Guard]:
    def env(name: str) -> Field:
        return head_ray("env", named(name))

    # fmt: off
    for field in (FT_ANNOTATION, cluster(*paths.annotation("ray.io/external-storage-namespace")),
                  head("rayStartParams", "redis-password"), env("REDIS_PASSWORD"), env("RAY_REDIS_ADDRESS")):
        yield Guard(f"KubeRay refuses {paths.show(field.path[-2:])} beside gcsFaultToleranceOptions",
                    (field, tolerance()), lambda value, options: value and options is not None)
    yield Guard("KubeRay refuses RAY_REDIS_ADDRESS without GCS fault tolerance",
                (env("RAY_REDIS_ADDRESS"), given(tolerance()), FT_ANNOTATION),
                lambda _, options, on: options is None and (on or "").lower() != "true")
    for field in (env("REDIS_USERNAME"), head("rayStartParams", "redis-username")):
        yield Guard("KubeRay takes the Redis user name only from gcsFaultToleranceOptions", (field,), bool)
    for field in (*map(tolerance, ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace")),
                  env("RAY_gcs_storage"), env("RAY_gcs_storage_path"),
                  head(*clusters.POD, "volumes", named("gcs-storage")),
                  head_ray("volumeMounts", (("mountPath", "/data/gcs"),))):
        yield Guard(f"KubeRay refuses {paths.show(field.path[-2:])} with the rocksdb backend",
                    (tolerance("backend"), field), lambda backend, value: backend == "rocksdb" and value)
    yield Guard("KubeRay refuses storage with any backend but rocksdb",
                (tolerance("storage"), tolerance("backend")), lambda _, backend: backend != "rocksdb")
    for name in ("size", "storageClassName", "accessModes"):
        yield Guard(f"KubeRay refuses the storage's {name} beside a claimName",
                    (tolerance("storage", "claimName"), tolerance("storage", name)), _on)
    # fmt: on


def _security() -> Iterator[Guard]:
    auth, network = at("RayCluster", "spec", "authOptions"), at("RayCluster", "spec", "networkPolicy")
    # fmt: off
    for container in (group_ray, autoscaler):
        for name in ("RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"):
            yield Guard(f"KubeRay refuses {name} beside tlsOptions", (TLS, container("env", named(name))), _on)
        yield Guard("beside tlsOptions, KubeRay refuses a mount of ray-tls or at /etc/ray/tls",
                    (TLS, container("volumeMounts")), lambda on, mounts: on and faults.mounts_tls(mounts))
    yield Guard("KubeRay refuses token authentication unless rayVersion is 2.52 or later",
                (auth("mode"), spec("rayVersion")), lambda mode, ray: mode == "token" and faults.older(ray, (2, 52)))
    yield Guard("KubeRay refuses enableK8sTokenAuth without mode: token and rayVersion 2.55, or with a secretName",
                (auth("enableK8sTokenAuth"), auth("mode"), spec("rayVersion"), auth("secretName")),
                lambda on, mode, ray, secret: on and (mode != "token" or faults.older(ray, (2, 55)) or secret))
    yield Guard("KubeRay refuses enableK8sTokenAuth in a RayJob or RayService",
                (auth("enableK8sTokenAuth"), given(cluster(*paths.label(parents.ORIGIN_LABEL)))), _on)
    for part in ("head", "worker", "workerGroups"):
        yield Guard("KubeRay refuses rules for a direction that networkPolicy.mode leaves open",
                    (network("mode"), network(part)), faults.needless_rules)
    yield Guard("with a networkPolicy, KubeRay needs each group's name to be a DNS label",
                (network(), WORKERS), lambda _, workers: faults.odd_group_name(workers))
    yield Guard("KubeRay refuses network rules for a group that does not exist",
                (network("workerGroups", SOME), WORKERS),
                lambda rules, workers: all(each.get("groupName") != rules.get("groupName") for each in workers or ()))
    yield Guard("KubeRay refuses a collector with no image or storage, or with a variable that it sets itself",
                (collector(),), faults.bad_collector)
    yield Guard("KubeRay adds a container named ray-history-collector itself",
                (collector(), group_pod("containers", named("ray-history-collector"))))
    # fmt: on


def _kueue() -> Iterator[Guard]:
    # fmt: off
    yield Guard(f"Kueue is not installed: the API {kueue.APIS[0]} is missing",
                (QUEUE, KUEUE_INSTALLED), lambda _, installed: not installed)
    yield Guard("Kueue refuses autoscaling on a cluster that is not elastic",
                (QUEUE, AUTOSCALING, given(cluster(*kueue.ELASTIC))), lambda _, on, elastic: on and elastic != "true")
    yield Guard(f"Kueue refuses more than {kueue.MOST_WORKER_GROUPS} worker groups, or one named head",
                (QUEUE, WORKERS), lambda _, workers: faults.unqueueable(workers or ()))
    yield Guard("Kueue refuses a RayJob without shutdownAfterJobFinishes",
                (PARENT, QUEUE), lambda parent, queue: queue and parent.get("kind") == "RayJob"
                and not parent["spec"].get("shutdownAfterJobFinishes"))
    yield Guard("Kueue refuses a change of queue unless the workload is suspended",
                (OLD, QUEUE), lambda old, queue: paths.get(old, kueue.QUEUE) != queue and not parents.suspended(old))
    yield Guard("Kueue refuses a new priority class unless the workload is suspended",
                (OLD, cluster(*kueue.PRIORITY)),
                lambda old, name: name and not paths.get(old, kueue.PRIORITY) and not parents.suspended(old))
    # fmt: on


def _jobs() -> Iterator[Guard]:
    strategy, retries = job("deletionStrategy"), job("backoffLimit")
    # fmt: off
    yield Guard("the job selects an existing cluster, which must not be shut down", (SELECTOR, SHUTDOWN), _on)
    yield Guard("the job selects an existing cluster, which must not be deleted or scaled down",
                (SELECTOR, strategy, given(job())),
                lambda chosen, _, whole: chosen and faults.deletions(whole) & {"DeleteCluster", "DeleteWorkers"})
    yield Guard("KubeRay refuses shutdownAfterJobFinishes beside deletionRules or DeleteNone",
                (strategy, SHUTDOWN, given(job())),
                lambda rules, on, whole: on and (rules.get("deletionRules") or "DeleteNone" in faults.deletions(whole)))
    yield Guard("KubeRay refuses a TTL without shutdownAfterJobFinishes",
                (job("ttlSecondsAfterFinished"), SHUTDOWN), lambda ttl, on: ttl and not on)
    yield Guard("KubeRay refuses a suspended job without shutdownAfterJobFinishes",
                (given(job("suspend")), SHUTDOWN), lambda suspended, on: suspended and not on)
    yield Guard("Kueue refuses a RayJob without shutdownAfterJobFinishes",
                (Field("RayJob", kueue.QUEUE), SHUTDOWN), lambda _, on: not on)
    yield Guard("KubeRay refuses DeleteWorkers with autoscaling",
                (strategy, given(job("rayClusterSpec", "enableInTreeAutoscaling")), given(job())),
                lambda _, on, whole: on and "DeleteWorkers" in faults.deletions(whole))
    yield Guard("KubeRay refuses backoffLimit with a clusterSelector", (retries, SELECTOR), _on)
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


def _resources(holder: Callable[..., Field]) -> Iterator[Guard]:
    request, limit = holder("resources", "requests", SOME), holder("resources", "limits", SOME)
    yield Guard("the request would be above its limit", (request, limit), faults.above)
    yield Guard(
        "a GPU or other extended resource needs a limit equal to its request",
        (request, limit, WHICH),
        faults.overcommitted,
    )


def _pods(pod: Callable[..., Field]) -> Iterator[Guard]:
    volumes = given(pod("volumes"))
    # fmt: off
    for kind, other in (("containers", "initContainers"), ("initContainers", "containers")):
        container = at(pod().where, *pod(kind, SOME_CONTAINER).path)
        yield Guard("the container would have no image",
                    (container(),), lambda each: not each.get("image"), defaults_only=True)
        yield Guard("another container has that name",
                    (given(pod(other)), container()), lambda others, each: each and not faults.unbacked(each, others))
        for use in ("volumeMounts", "volumeDevices"):
            yield Guard("the pod has no such volume", (container(use, SOME), volumes), faults.unbacked)
        yield Guard("the container already has a mount there",
                    (container("volumeMounts", SOME), given(container("volumeMounts"))), faults.repeated_mount)
        yield Guard("another port has that name",
                    (container("ports", SOME), given(container("ports"))), faults.repeated_port)
        yield Guard("with hostNetwork, hostPort must equal containerPort",
                    (pod("hostNetwork"), container("ports", SOME)), lambda on, port: on and faults.remapped(port))
        yield Guard("with hostNetwork, hostPort must equal containerPort", (pod("hostNetwork"), given(pod(kind))),
                    lambda on, containers: on and any(faults.remapped(port) for port in faults.ports(containers)))
        security = at(pod().where, *container("securityContext").path)
        yield Guard("a privileged container must allow privilege escalation",
                    (security("allowPrivilegeEscalation"), security("privileged"), security("capabilities", "add")),
                    lambda allowed, privileged, added: not allowed and (privileged or "CAP_SYS_ADMIN" in (added or ())))
        yield Guard("the pod has no such resource claim",
                    (container("resources", "claims", SOME), given(pod("resourceClaims"))), faults.unbacked)
        yield from _resources(container)
    yield from _resources(pod)
    yield Guard("a container mounts this volume", (given(pod("containers")), volumes), faults.lacks_volume)
    yield Guard("the containers would ask for more than the pod's own resources",
                (pod("resources"), pod("containers")), faults.outgrown)
    yield Guard("the node selector would contradict the required node affinity, so no node could run the pod",
                (pod(*pods.REQUIRED_AFFINITY), pod("nodeSelector", SOME), WHICH), faults.excluded)
    yield Guard("the required node affinity would contradict the node selector, so no node could run the pod",
                (pod(*pods.REQUIRED_AFFINITY), given(pod("nodeSelector"))), faults.contradicted)
    yield Guard("dnsPolicy: None needs nameservers in dnsConfig",
                (pod("dnsPolicy"), given(pod("dnsConfig", "nameservers"))),
                lambda policy, servers: policy == "None" and not servers)
    yield Guard("hostPID and shareProcessNamespace exclude each other", (pod("hostPID"), pod("shareProcessNamespace")), _on)
    yield Guard("a pod with a nodeName cannot have scheduling gates", (pod("nodeName"), pod("schedulingGates")), _on)
    # fmt: on


GUARDS: tuple[Guard, ...] = (
    *_kueue(),
    *_autoscaling(),
    *_groups(),
    *_fault_tolerance(),
    *_security(),
    *_jobs(),
    *_pods(group_pod),
    *_pods(at("Pod", "spec")),
    *_pods(at("RayJob", *parents.SUBMITTER, "spec")),
)
INDEX = Index(GUARDS)
