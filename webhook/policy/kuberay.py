"""The shapes of KubeRay's types, as of KubeRay 1.7."""

from dataclasses import replace

import yaml

from webhook.documents import names
from webhook.documents.paths import Json
from webhook.policy import kubernetes, kubernetes_fields, kubernetes_rules, ray_fields, shapes
from webhook.policy.kubernetes import model
from webhook.policy.shapes import BOOLEAN, STRING, STRINGS, at_least, listed, mapped, one_of, record, required
from webhook.workloads import start_params

POD_SPEC = shapes.refusing(
    model("V1PodSpec"),
    {
        "ephemeralContainers": "a pod cannot be created with ephemeral containers",
        **dict.fromkeys(
            ("priority", "preemptionPolicy"), "the API server derives this; set priorityClassName"
        ),
        "overhead": "the API server derives this; set runtimeClassName",
    },
)
POD_TEMPLATE = replace(record(metadata=kubernetes_fields.POD_METADATA, spec=POD_SPEC), title="PodTemplate")

_REFERENCE = shapes.text(names.DNS_SUBDOMAIN.or_exactly(""))
_SIDECAR_OPTIONS = record(
    image=kubernetes.IMAGE,
    imagePullPolicy=kubernetes_fields.PULL_POLICY,
    env=kubernetes.ENV,
    resources=model("V1ResourceRequirements"),
)
_REDIS_CREDENTIAL = replace(
    record(value=STRING, valueFrom=model("V1EnvVarSource")),
    atomic=True,
    rule=kubernetes_rules.not_both("value", "valueFrom"),
)
_TRAFFIC = record(
    ingressRules=listed(model("V1NetworkPolicyIngressRule")),
    egressRules=listed(model("V1NetworkPolicyEgressRule")),
)
_MANAGED_BY = one_of("ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue")

CLUSTER_SPEC = record(
    rayVersion=STRING,
    enableInTreeAutoscaling=BOOLEAN,
    autoscalerOptions=shapes.extended(
        _SIDECAR_OPTIONS,
        version=one_of("v1", "v2"),
        upscalingMode=one_of("Default", "Aggressive", "Conservative"),
        idleTimeoutSeconds=at_least(0),
        command=STRINGS,
        args=STRINGS,
        envFrom=listed(model("V1EnvFromSource")),
        volumeMounts=kubernetes.MOUNTS,
        securityContext=model("V1SecurityContext"),
    ),
    authOptions=record(mode=one_of("disabled", "token"), secretName=_REFERENCE, enableK8sTokenAuth=BOOLEAN),
    gcsFaultToleranceOptions=record(
        backend=one_of("redis", "rocksdb"),
        externalStorageNamespace=STRING,
        redisAddress=STRING,
        redisUsername=_REDIS_CREDENTIAL,
        redisPassword=_REDIS_CREDENTIAL,
        storage=record(
            accessModes=kubernetes_fields.ACCESS_MODES,
            claimName=_REFERENCE,
            deletionPolicy=one_of("DeleteWithCluster", "Retain"),
            size=shapes.QUANTITY,
            storageClassName=_REFERENCE,
            subPath=kubernetes_fields.FIELDS["subPath"],
        ),
    ),
    headServiceAnnotations=shapes.ANNOTATIONS,
    historyServerOptions=record(collectorOptions=_SIDECAR_OPTIONS),
    managedBy=_MANAGED_BY,
    networkPolicy=record(
        mode=one_of("DenyAll", "DenyAllIngress", "DenyAllEgress"),
        head=_TRAFFIC,
        worker=_TRAFFIC,
        workerGroups=listed(
            replace(shapes.extended(_TRAFFIC, groupName=required(STRING)), atomic=True), "groupName"
        ),
    ),
    tlsOptions=record(enabled=BOOLEAN),
    upgradeStrategy=record(type=one_of("Recreate", "None")),
)

HEAD_ONLY = {
    "enableIngress": BOOLEAN,
    "headService": model("V1Service"),
    "serviceType": kubernetes_fields.SERVICE_TYPE,
    "ingressOptions": record(
        host=STRING,
        path=STRING,
        pathType=one_of("Exact", "Prefix", "ImplementationSpecific"),
        tls=listed(record(hosts=STRINGS, secretName=STRING)),
    ),
}
WORKER_ONLY = {
    "minReplicas": at_least(0),
    "maxReplicas": at_least(0),
    "numOfHosts": at_least(1),
    "idleTimeoutSeconds": at_least(0),
    "priority": shapes.INTEGER,
}
GROUP = record(
    labels=shapes.LABELS,
    resources=ray_fields.GROUP_RESOURCES,
    rayStartParams=ray_fields.START_PARAMS,
    template=POD_TEMPLATE,
    **HEAD_ONLY,
    **WORKER_ONLY,
)

_DELETION = required(one_of("DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone"))
_DELETION_CONDITION = replace(
    record(
        jobStatus=one_of("SUCCEEDED", "FAILED"), jobDeploymentStatus=one_of("Failed"), ttlSeconds=at_least(0)
    ),
    rule=shapes.exactly_one("jobStatus", "jobDeploymentStatus"),
)
_DELETION_ORDER = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")


def _deletion_strategy(strategy: Json) -> str | None:
    rules = strategy.get("deletionRules") or []
    if {key for key, given in strategy.items() if given} not in (
        {"deletionRules"},
        {"onSuccess", "onFailure"},
    ):
        return "give either deletionRules, or both onSuccess and onFailure"
    delays: dict[object, dict[object, object]] = {}
    for rule in rules:
        condition = rule["condition"]
        by_policy = delays.setdefault(condition.get("jobStatus") or condition.get("jobDeploymentStatus"), {})
        if rule["policy"] in by_policy:
            return "two rules have the same policy and condition"
        by_policy[rule["policy"]] = condition.get("ttlSeconds") or 0
    for by_policy in delays.values():
        in_order = [delay for policy in _DELETION_ORDER if isinstance(delay := by_policy.get(policy), int)]
        if in_order != sorted(in_order):
            return f"ttlSeconds may not decrease from {' to '.join(_DELETION_ORDER)}"
    return None


def _yaml_map(text: str) -> str | None:
    try:
        return None if isinstance(yaml.safe_load(text), dict | None) else "must be a YAML map"
    except yaml.YAMLError, RecursionError:
        return "is not valid YAML"


def _json_map(text: str) -> str | None:
    return None if start_params.json_map(text or "{}") is not None else 'must be a JSON map, like {"spot": 1}'


JOB_SPEC = record(
    activeDeadlineSeconds=at_least(1),
    preRunningDeadlineSeconds=at_least(1),
    backoffLimit=at_least(0),
    shutdownAfterJobFinishes=BOOLEAN,
    ttlSecondsAfterFinished=at_least(0),
    deletionStrategy=replace(
        record(
            onSuccess=record(policy=_DELETION),
            onFailure=record(policy=_DELETION),
            deletionRules=listed(record(policy=_DELETION, condition=required(_DELETION_CONDITION))),
        ),
        atomic=True,
        rule=_deletion_strategy,
    ),
    entrypoint=STRING,
    entrypointNumCpus=shapes.NUMBER,
    entrypointNumGpus=shapes.NUMBER,
    entrypointResources=replace(STRING, value_rule=_json_map),
    jobId=STRING,
    managedBy=_MANAGED_BY,
    metadata=mapped(STRING),
    runtimeEnvYAML=replace(STRING, rule=_yaml_map),
    submissionMode=one_of("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"),
    submitterConfig=record(backoffLimit=at_least(0)),
    submitterPodTemplate=POD_TEMPLATE,
)

_PERCENT = replace(at_least(0), maximum=100)


def _service_upgrade(strategy: Json) -> str | None:
    options = strategy.get("clusterUpgradeOptions") or {}
    if strategy.get("type") == "NewClusterWithIncrementalUpgrade" and not options:
        return "NewClusterWithIncrementalUpgrade needs clusterUpgradeOptions"
    step, surge = options.get("stepSizePercent"), options.get("maxSurgePercent")
    if isinstance(step, int) and isinstance(surge, int) and step > surge:
        return "stepSizePercent must not be above maxSurgePercent"
    return None


SERVICE_SPEC = record(
    deploymentUnhealthySecondThreshold=shapes.INTEGER,
    serviceUnhealthySecondThreshold=shapes.INTEGER,
    excludeHeadPodFromServeSvc=BOOLEAN,
    managedBy=_MANAGED_BY,
    rayClusterDeletionDelaySeconds=at_least(0),
    serveConfigV2=replace(STRING, rule=_yaml_map),
    serveService=model("V1Service"),
    upgradeStrategy=replace(
        record(
            type=one_of("NewCluster", "NewClusterWithIncrementalUpgrade", "None"),
            clusterUpgradeOptions=record(
                gatewayClassName=required(shapes.text(names.DNS_SUBDOMAIN)),
                intervalSeconds=required(at_least(1)),
                stepSizePercent=required(_PERCENT),
                maxSurgePercent=_PERCENT,
            ),
        ),
        atomic=True,
        rule=_service_upgrade,
    ),
)
CRON_JOB_SPEC = record(schedule=shapes.text(names.NOT_EMPTY), timeZone=shapes.text(names.NOT_EMPTY))

# Whole objects, as their authors write them.
_HEAD = shapes.extended(GROUP, suspend=BOOLEAN)
_WHOLE_CLUSTER_SPEC = shapes.extended(
    CLUSTER_SPEC,
    suspend=BOOLEAN,
    headGroupSpec=_HEAD,
    workerGroupSpecs=listed(shapes.extended(_HEAD, groupName=STRING, replicas=shapes.INTEGER)),
)
_WHOLE_JOB_SPEC = shapes.extended(
    JOB_SPEC, suspend=BOOLEAN, rayClusterSpec=_WHOLE_CLUSTER_SPEC, clusterSelector=mapped(STRING)
)
_WHOLE_METADATA = shapes.extended(
    shapes.METADATA,
    **dict.fromkeys(("name", "generateName", "uid", "resourceVersion"), STRING),
    ownerReferences=listed(record(kind=STRING, name=STRING, uid=STRING, controller=BOOLEAN)),
)
OBJECTS = {
    kind: record(metadata=_WHOLE_METADATA, spec=spec)
    for kind, spec in {
        "RayCluster": _WHOLE_CLUSTER_SPEC,
        "RayJob": _WHOLE_JOB_SPEC,
        "RayService": shapes.extended(SERVICE_SPEC, suspend=BOOLEAN, rayClusterConfig=_WHOLE_CLUSTER_SPEC),
        "RayCronJob": shapes.extended(CRON_JOB_SPEC, suspend=BOOLEAN, jobTemplate=_WHOLE_JOB_SPEC),
        "Pod": POD_SPEC,
    }.items()
}
API_VERSIONS = dict.fromkeys(OBJECTS, ("ray.io/v1", "ray.io/v1alpha1")) | {"Pod": ("v1",)}
