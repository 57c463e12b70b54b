"""Guards for the clusters that KubeRay accepts at admission and then refuses to reconcile."""

from collections.abc import Iterator

from webhook.documents import names, paths
from webhook.documents.paths import Json, named
from webhook.engine.guards.fields import (
    AUTOSCALING,
    FT_ANNOTATION,
    OLD_CLUSTER,
    PARENT,
    TLS,
    V2_VARIABLE,
    VERSION,
    WORKERS,
    autoscaler,
    both,
    cluster,
    collector,
    group,
    group_pod,
    group_ray,
    head,
    head_pod,
    head_ray,
    older,
    spec,
    tolerance,
    worker,
)
from webhook.engine.guards.rules import SOME, Field, Guard, at, authored, given
from webhook.workloads import clusters, parents, pod_builder, pods, versions

_INCREMENTAL = "NewClusterWithIncrementalUpgrade"
_COLLECTORS_OWN = {
    *("POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE"),
    *("RAY_ROLE", "OWNER_KIND", "OWNER_NAME", "EVENTS_PORT"),
}
_AZURE_KEY, _AZURE_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
_STORAGE_NEEDS = {
    "GCS": {"GCS_BUCKET"},
    "S3": {"S3_REGION"},
    "ALIYUNOSS": {"ALIYUN_BUCKET", "ALIYUN_ENDPOINT", "ALIYUN_REGION"},
}
_AZURE_NEEDS = {"connection_string": {_AZURE_KEY}, "workload_identity": {_AZURE_URL}, "default": {_AZURE_URL}}


def autoscaling() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses autoscalerOptions.version beside the head's RAY_enable_autoscaler_v2",
                (VERSION, V2_VARIABLE, AUTOSCALING), lambda _, variable, on: variable and on)
    yield Guard("KubeRay refuses RAY_enable_autoscaler_v2 on the head while autoscaling is off",
                (V2_VARIABLE, AUTOSCALING), lambda variable, on: versions.turns_v2_on(variable) and not on)
    yield Guard("with autoscaler version v2, KubeRay refuses any restartPolicy but Never",
                (VERSION, group_pod("restartPolicy"), AUTOSCALING),
                lambda version, policy, on: on and version == "v2" and policy and policy != "Never")
    for field in ("idleTimeoutSeconds", "priority"):
        yield Guard(f"KubeRay refuses a group's {field} unless autoscaler v2 is chosen explicitly",
                    (worker(field), VERSION, V2_VARIABLE),
                    lambda value, version, variable, field=field: (value or field != "priority")
                    and version != "v2" and not versions.turns_v2_on(variable))
    yield Guard("KubeRay refuses a group's priority unless rayVersion is 2.56 or later",
                (worker("priority"), spec("rayVersion")), lambda value, ray: value and older(ray, (2, 56)))
    yield Guard("KubeRay refuses autoscaling with a suspended group", (worker("suspend"), AUTOSCALING), both)
    yield Guard("KubeRay refuses autoscaling in a RayJob whose deletionStrategy has DeleteWorkers",
                (AUTOSCALING, PARENT, given(cluster(*parents.DELETES_WORKERS))),
                lambda on, parent, marked: on and (parents.deletes_workers(parent) if parent else marked))
    yield Guard("KubeRay needs autoscaling in a RayService that upgrades incrementally", (PARENT, AUTOSCALING),
                lambda parent, on: not on and paths.get(parent, ("spec", "upgradeStrategy", "type")) == _INCREMENTAL)
    yield Guard("KubeRay sets KUBERAY_GEN_AUTOSCALER_START_CMD itself and refuses another",
                (autoscaler("env", named("KUBERAY_GEN_AUTOSCALER_START_CMD")),))
    # fmt: on


def groups() -> Iterator[Guard]:
    # fmt: off
    yield Guard("KubeRay refuses minReplicas above maxReplicas",
                (worker("maxReplicas"), worker("minReplicas")), lambda most, least: (least or 0) > most)
    yield Guard("it is below the group's replicas, so the cluster would shrink",
                (worker("maxReplicas"), given(worker("replicas"))), lambda most, now: (now or 0) > most,
                defaults_only=True)
    for parameter in ("num-cpus", "num-gpus", "memory", "resources"):
        yield Guard(f"KubeRay refuses a group's resources beside the start parameter {parameter}",
                    (group("rayStartParams", parameter), group("resources")), both)
    yield Guard("KubeRay refuses the start parameter labels; use the group's labels",
                (group("rayStartParams", "labels"),))
    yield Guard("KubeRay refuses upgradeStrategy on a cluster that a RayJob or RayService made",
                (spec("upgradeStrategy", "type"), given(cluster(*paths.label(parents.ORIGIN_LABEL)))),
                lambda _, origin: origin in ("RayJob", "RayService"))
    yield Guard("in SidecarMode, KubeRay refuses any restartPolicy but Never on the head",
                (given(cluster(*paths.label(parents.SUBMISSION_LABEL))), head(*clusters.POD, "restartPolicy")),
                lambda mode, policy: mode == "SidecarMode" and policy and policy != "Never")
    for kind in pods.CONTAINER_LISTS:
        yield Guard("KubeRay adds a container named autoscaler itself",
                    (head_pod(kind, named(pod_builder.AUTOSCALER)), AUTOSCALING), both)
        yield Guard("KubeRay adds an init container named wait-gcs-ready itself",
                    (worker(*clusters.POD, kind, named(pod_builder.WAIT_FOR_HEAD)),))
    for field in (spec("managedBy"), tolerance("backend")):
        yield Guard("the field cannot change once the cluster exists", (OLD_CLUSTER, field),
                    lambda old, value, path=field.path: paths.get(old, path) not in (None, value))
    # fmt: on


def fault_tolerance() -> Iterator[Guard]:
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
                    (tolerance("backend"), field), lambda backend, value: backend == "rocksdb" and value not in (None, ""))
    yield Guard("KubeRay refuses a mount of gcs-storage with the rocksdb backend",
                (tolerance("backend"), head_ray("volumeMounts")),
                lambda backend, mounts: backend == "rocksdb" and any(each.get("name") == "gcs-storage" for each in mounts or ()))
    yield Guard("KubeRay refuses storage with any backend but rocksdb",
                (tolerance("storage"), tolerance("backend")), lambda _, backend: backend != "rocksdb")
    for name in ("size", "storageClassName", "accessModes"):
        yield Guard(f"KubeRay refuses the storage's {name} beside a claimName",
                    (tolerance("storage", "claimName"), tolerance("storage", name)),
                    lambda claim, value: claim and value not in (None, []))
    # fmt: on


def security() -> Iterator[Guard]:
    auth, network = at("RayCluster", "spec", "authOptions"), at("RayCluster", "spec", "networkPolicy")
    # fmt: off
    for container in (group_ray, autoscaler):
        for name in ("RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"):
            yield Guard(f"KubeRay refuses {name} beside tlsOptions", (TLS, container("env", named(name))), both)
        yield Guard("beside tlsOptions, KubeRay refuses a mount of ray-tls or at /etc/ray/tls",
                    (TLS, container("volumeMounts")), lambda on, mounts: on and _mounts_tls(mounts))
    yield Guard("KubeRay refuses token authentication unless rayVersion is 2.52 or later",
                (auth("mode"), spec("rayVersion")), lambda mode, ray: mode == "token" and older(ray, (2, 52)))
    yield Guard("KubeRay builds a SidecarMode submitter from the job's own authOptions, so it would wait for a token that is never made",
                (given(cluster(*paths.label(parents.SUBMISSION_LABEL))), auth("mode"), authored(auth("mode"))),
                lambda submission, mode, own: submission == "SidecarMode" and own == "token" and mode != "token")
    yield Guard("KubeRay refuses enableK8sTokenAuth without mode: token and rayVersion 2.55, or with a secretName",
                (auth("enableK8sTokenAuth"), auth("mode"), spec("rayVersion"), auth("secretName")),
                lambda on, mode, ray, secret: on and (mode != "token" or older(ray, (2, 55)) or secret))
    yield Guard("KubeRay refuses enableK8sTokenAuth in a RayJob or RayService",
                (auth("enableK8sTokenAuth"), given(cluster(*paths.label(parents.ORIGIN_LABEL)))), both)
    for part in ("head", "worker", "workerGroups"):
        yield Guard("KubeRay refuses rules for a direction that networkPolicy.mode leaves open",
                    (network("mode"), network(part)), _needless_rules)
    yield Guard("with a networkPolicy, KubeRay needs each group's name to be a DNS label",
                (network(), WORKERS), lambda _, workers: _odd_group_name(workers))
    yield Guard("KubeRay refuses network rules for a group that does not exist",
                (network("workerGroups", SOME), WORKERS),
                lambda rules, workers: all(each.get("groupName") != rules.get("groupName") for each in workers or ()))
    yield Guard("KubeRay refuses a collector with no image or storage, or with a variable that it sets itself",
                (collector(),), _bad_collector)
    for kind in pods.CONTAINER_LISTS:
        yield Guard("KubeRay adds a container named ray-history-collector itself",
                    (collector(), group_pod(kind, named(pod_builder.COLLECTOR))))
    # fmt: on


def _mounts_tls(mounts: list[Json] | None) -> bool:
    return any(
        each.get("name") == "ray-tls" or each.get("mountPath") == "/etc/ray/tls" for each in mounts or ()
    )


def _needless_rules(mode: str, rules: Json | list[Json] | None) -> bool:
    unused = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(mode, "")
    return any(each.get(unused) for each in ([rules] if isinstance(rules, dict) else rules or ()))


def _odd_group_name(workers: list[Json] | None) -> bool:
    return not all(names.DNS_LABEL.fits(each.get("groupName") or "") for each in workers or ())


def _bad_collector(options: Json) -> bool:
    env = {each.get("name"): each for each in options.get("env") or ()}
    filled = {name for name, each in env.items() if each.get("value") or each.get("valueFrom")}
    backend = (paths.get(env, ("STORAGE_BACKEND", "value")) or "").upper()
    needs = _STORAGE_NEEDS.get(backend, set())
    if backend == "AZUREBLOB":
        mode = (paths.get(env, ("AZURE_STORAGE_AUTH_MODE", "value")) or "").strip().lower()
        needs = _AZURE_NEEDS.get(mode) or {_AZURE_URL if _AZURE_URL in filled else _AZURE_KEY}
    return not (options.get("image") and backend and needs <= filled and _COLLECTORS_OWN.isdisjoint(env))
