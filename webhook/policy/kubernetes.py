"""The shapes of Kubernetes' own types.

The client's models give each field's name and type. The tables here add what those do not say: how
lists merge, which strings are enums or names, and which fields exclude each other.
"""

import functools
import json
from collections.abc import Callable
from dataclasses import replace
from importlib import resources

from webhook.documents import names, selectors
from webhook.documents.paths import Json
from webhook.policy import shapes
from webhook.policy.shapes import Shape, listed, one_of, required, text

# release/kubernetes_models.py writes this file from the `kubernetes` package's models.
_MODELS: Json = json.loads(resources.files("webhook.policy").joinpath("kubernetes_models.json").read_bytes())

_SCALARS = {
    "str": shapes.STRING,
    "datetime": shapes.STRING,
    "bool": shapes.BOOLEAN,
    "int": shapes.INTEGER,
    "object": Shape("port"),
}

# Each of these is a one-of, or an item that only makes sense whole.
_ATOMIC = {
    *("V1EnvVar", "V1Volume", "V1VolumeMount", "V1VolumeDevice", "V1ContainerPort", "V1Toleration"),
    *("V1Probe", "V1LifecycleHandler", "V1SeccompProfile", "V1AppArmorProfile", "V1EnvVarSource"),
    *("V1TopologySpreadConstraint", "V1HostAlias", "V1PodSchedulingGate", "V1PodResourceClaim"),
    *("V1LocalObjectReference", "CoreV1ResourceClaim"),
}

# Kubernetes reads the absence of each of these as "all": every taint, peer, port, pod or namespace.
_WIDENING = {
    *("V1Toleration.key", "V1NetworkPolicyPeer.podSelector", "V1NetworkPolicyPeer.namespaceSelector"),
    *("V1NetworkPolicyIngressRule.from", "V1NetworkPolicyIngressRule.ports", "V1NetworkPolicyPort.port"),
    *("V1NetworkPolicyEgressRule.to", "V1NetworkPolicyEgressRule.ports"),
}


def _toleration(value: Json) -> str | None:
    exists = value.get("operator") == "Exists"
    if exists and value.get("value"):
        return "with operator Exists, leave the value out"
    if not exists and not value.get("key"):
        return "a toleration without a key needs operator: Exists"
    if value.get("tolerationSeconds") is not None and value.get("effect") != "NoExecute":
        return "tolerationSeconds needs effect: NoExecute"
    return None


def _expression(value: Json) -> str | None:
    if (value.get("operator") in ("Exists", "DoesNotExist")) == bool(value.get("values")):
        return "Exists and DoesNotExist take no values, and the other operators need them"
    return None


def _variable(value: Json) -> str | None:
    return "give value or valueFrom, not both" if value.get("value") and value.get("valueFrom") else None


def _one_source(value: Json) -> str | None:
    sources = [key for key, source in value.items() if key != "name" and source is not None]
    return None if len(sources) == 1 else "give exactly one source"


_RULES: dict[str, Callable[[Json], str | None]] = {
    "V1Toleration": _toleration,
    "V1NodeSelectorRequirement": _expression,
    "V1EnvVar": _variable,
    "V1EnvVarSource": _one_source,
    "V1Volume": _one_source,
    "V1Probe": shapes.exactly_one("exec", "httpGet", "tcpSocket", "grpc"),
    "V1LifecycleHandler": shapes.exactly_one("exec", "httpGet", "tcpSocket", "sleep"),
    "V1EnvFromSource": shapes.exactly_one("configMapRef", "secretRef"),
    "V1PodResourceClaim": shapes.exactly_one("resourceClaimName", "resourceClaimTemplateName"),
}


@functools.cache
def model(name: str) -> Shape:
    """Return the shape of one of the client's models, such as V1PodSpec."""
    if name == "V1ObjectMeta":
        return shapes.METADATA
    if name == "V1LabelSelector":
        return LABEL_SELECTOR
    return Shape(
        "object", define=lambda: _fields(name), title=name, atomic=name in _ATOMIC, rule=_RULES.get(name)
    )


def _fields(name: str) -> shapes.Fields:
    fields = {}
    for key, type_name in _MODELS[name]["fields"].items():
        shape = _REFINED.get(f"{name}.{key}") or _REFINED.get(key) or _plain(type_name)
        if f"{name}.{key}" in _WIDENING:
            shape = shapes.not_null(shape)
        # A policy's pod spec is partial.
        fields[key] = required(shape) if key in _MODELS[name]["required"] and key != "containers" else shape
    return fields


def _plain(type_name: str) -> Shape:
    if type_name.startswith("List["):
        return listed(_plain(type_name[5:-1]))
    if type_name.startswith("Dict["):
        return shapes.mapped(shapes.STRING)
    return _SCALARS.get(type_name) or model(type_name)


_KEY, _NAME, _REFERENCE = text(names.LABEL_KEY), text(names.DNS_LABEL), text(names.DNS_SUBDOMAIN)
_PORT = Shape("integer", minimum=1, maximum=65535)
_RESOURCES = shapes.mapped(shapes.QUANTITY, names.LABEL_KEY)
_RESTART = one_of("Always", "OnFailure", "Never")
_PROFILE = one_of("RuntimeDefault", "Localhost", "Unconfined")
_INCLUSION = one_of("Honor", "Ignore")
_WEIGHT = Shape("integer", minimum=1, maximum=100)

_EXPRESSION = shapes.record(
    key=required(_KEY),
    operator=required(one_of(*selectors.OPERATORS)),
    values=listed(text(names.LABEL_VALUE)),
)
LABEL_SELECTOR = replace(
    shapes.record(
        matchLabels=shapes.not_null(shapes.mapped(shapes.not_null(text(names.LABEL_VALUE)), names.LABEL_KEY)),
        matchExpressions=shapes.not_null(listed(replace(_EXPRESSION, rule=_expression))),
    ),
    title="V1LabelSelector",
)

IMAGE = text(names.IMAGE)
PULL_POLICY = one_of("Always", "IfNotPresent", "Never")
SERVICE_TYPE = one_of("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")
ACCESS_MODES = listed(one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"))
ENV = listed(model("V1EnvVar"), "name")
MOUNTS = listed(model("V1VolumeMount"), "mountPath")
TOLERATIONS = listed(model("V1Toleration"), "key", "effect")

# By model and field, or by field alone where it means the same in every model.
_REFINED: dict[str, Shape] = {
    **dict.fromkeys(("containers", "initContainers"), listed(model("V1Container"), "name")),
    "env": ENV,
    "volumeMounts": MOUNTS,
    "tolerations": TOLERATIONS,
    "volumes": listed(model("V1Volume"), "name"),
    "volumeDevices": listed(model("V1VolumeDevice"), "devicePath"),
    "imagePullSecrets": listed(model("V1LocalObjectReference"), "name"),
    "hostAliases": listed(model("V1HostAlias"), "ip"),
    "schedulingGates": listed(model("V1PodSchedulingGate"), "name"),
    "resourceClaims": listed(model("V1PodResourceClaim"), "name"),
    "claims": listed(model("CoreV1ResourceClaim"), "name"),
    "topologySpreadConstraints": listed(
        model("V1TopologySpreadConstraint"), "topologyKey", "whenUnsatisfiable"
    ),
    "V1Container.ports": listed(model("V1ContainerPort"), "containerPort"),
    **dict.fromkeys(("limits", "requests", "overhead"), _RESOURCES),
    **dict.fromkeys(("sizeLimit", "divisor"), shapes.QUANTITY),
    **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), shapes.at_least(0)),
    **dict.fromkeys(("terminationGracePeriodSeconds", "expirationSeconds"), shapes.LONG),
    **dict.fromkeys(("activeDeadlineSeconds", "maxSkew"), shapes.at_least(1)),
    **dict.fromkeys(("priorityClassName", "runtimeClassName", "serviceAccountName"), _REFERENCE),
    **dict.fromkeys(("schedulerName", "nodeName", "claimName", "secretName"), _REFERENCE),
    **dict.fromkeys(("hostname", "subdomain", "V1Volume.name", "V1VolumeMount.name"), _NAME),
    **dict.fromkeys(("topologyKey", "V1NodeSelectorRequirement.key", "V1PodSchedulingGate.name"), _KEY),
    **dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), _INCLUSION),
    **dict.fromkeys(("V1SeccompProfile.type", "V1AppArmorProfile.type"), _PROFILE),
    **dict.fromkeys(("V1PodSpec.restartPolicy", "V1Container.restartPolicy"), _RESTART),
    **dict.fromkeys(("imagePullPolicy", "pullPolicy"), PULL_POLICY),
    "V1Container.name": shapes.literal(text(names.DNS_LABEL.or_exactly("*"))),
    "V1Container.image": IMAGE,
    "V1EnvVar.name": text(names.ENV_NAME),
    "V1LocalObjectReference.name": required(_REFERENCE),
    "V1ContainerPort.name": text(names.PORT_NAME),
    "containerPort": _PORT,
    "hostPort": replace(_PORT, minimum=0),
    "mountPath": text(names.NOT_EMPTY),
    "nodeSelector": shapes.LABELS,
    "weight": _WEIGHT,
    "accessModes": ACCESS_MODES,
    "dnsPolicy": one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    "preemptionPolicy": one_of("PreemptLowerPriority", "Never"),
    "terminationMessagePolicy": one_of("File", "FallbackToLogsOnError"),
    "mountPropagation": one_of("None", "HostToContainer", "Bidirectional"),
    "recursiveReadOnly": one_of("Disabled", "IfPossible", "Enabled"),
    "whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway"),
    "fsGroupChangePolicy": one_of("OnRootMismatch", "Always"),
    "supplementalGroupsPolicy": one_of("Merge", "Strict"),
    "seLinuxChangePolicy": one_of("MountOption", "Recursive"),
    "procMount": one_of("Default", "Unmasked"),
    "volumeMode": one_of("Filesystem", "Block"),
    "scheme": one_of("HTTP", "HTTPS"),
    **dict.fromkeys(
        ("V1ContainerPort.protocol", "V1ServicePort.protocol", "V1NetworkPolicyPort.protocol"),
        one_of("TCP", "UDP", "SCTP"),
    ),
    "V1PodOS.name": one_of("linux", "windows"),
    "V1ServiceSpec.type": SERVICE_TYPE,
    "V1ContainerResizePolicy.restartPolicy": one_of("NotRequired", "RestartContainer"),
    "V1EmptyDirVolumeSource.medium": one_of("", "Memory", "HugePages", "HugePages-2Mi", "HugePages-1Gi"),
    "V1HostPathVolumeSource.type": one_of(
        "", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"
    ),
    "V1NodeSelectorRequirement.operator": one_of(*selectors.OPERATORS, "Gt", "Lt"),
    "V1Toleration.key": text(names.LABEL_KEY.or_exactly("")),
    "V1Toleration.value": text(names.LABEL_VALUE),
    "V1Toleration.operator": one_of("Exists", "Equal", "Lt", "Gt"),
    "V1Toleration.effect": one_of("NoSchedule", "PreferNoSchedule", "NoExecute", ""),
}
