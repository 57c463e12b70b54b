"""The shapes of Kubernetes' own types.

The client's models give each field's name and type. The tables here add how lists and objects merge.
`kubernetes_fields` says what single fields may hold, and `kubernetes_rules` which fields go together.
"""

import functools
import json
from dataclasses import replace
from importlib import resources

from webhook.documents import names, selectors
from webhook.documents.paths import Json
from webhook.policy import kubernetes_fields, kubernetes_rules, shapes
from webhook.policy.shapes import Shape, listed, one_of, required, text
from webhook.workloads import pods

# This file is the output of release/kubernetes_models.py, which reads the `kubernetes` package's models.
_MODELS: Json = json.loads(resources.files("webhook.policy").joinpath("kubernetes_models.json").read_bytes())

_SCALARS = {
    "str": shapes.STRING,
    "datetime": shapes.STRING,
    "bool": shapes.BOOLEAN,
    "int": shapes.INTEGER,
    "object": kubernetes_fields.PORT_OR_NAME,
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


@functools.cache
def model(name: str) -> Shape:
    """Return the shape of one of the client's models, such as V1PodSpec."""
    if name == "V1ObjectMeta":
        return shapes.METADATA
    if name == "V1LabelSelector":
        return LABEL_SELECTOR
    return Shape(
        "object",
        define=lambda: _fields(name),
        refused=kubernetes_fields.REFUSED.get(name, {}),
        title=name,
        atomic=name in _ATOMIC,
        rule=kubernetes_rules.STRUCTURE.get(name),
        value_rule=kubernetes_rules.VALUES.get(name),
    )


def _fields(name: str) -> shapes.Fields:
    fields = {}
    for key, type_name in _MODELS[name]["fields"].items():
        shape = _REFINED.get(f"{name}.{key}") or _REFINED.get(key) or _plain(type_name)
        if f"{name}.{key}" in _WIDENING:
            shape = shapes.not_null(shape)
        # A policy's pod spec is partial.
        if key in _MODELS[name]["required"] and key != "containers":
            shape = required(shape if f"{name}.{key}" in kubernetes_fields.MAY_BE_EMPTY else _filled(shape))
        fields[key] = shape
    return fields


def _filled(shape: Shape) -> Shape:
    """The API server takes an empty string or list for a required field that is missing."""
    if shape is shapes.STRING:
        return text(names.NOT_EMPTY)
    if shape.type == "list":
        return replace(shape, rule=lambda items: None if items else "needs at least one item")
    return shape


def _plain(type_name: str) -> Shape:
    if type_name.startswith("List["):
        return listed(_plain(type_name[5:-1]))
    if type_name.startswith("Dict["):
        return shapes.mapped(shapes.STRING)
    return _SCALARS.get(type_name) or model(type_name)


_EXPRESSION = shapes.record(
    key=required(text(names.LABEL_KEY)),
    operator=required(one_of(*selectors.OPERATORS)),
    values=listed(text(names.LABEL_VALUE)),
)
LABEL_SELECTOR = replace(
    shapes.record(
        matchLabels=shapes.not_null(shapes.mapped(shapes.not_null(text(names.LABEL_VALUE)), names.LABEL_KEY)),
        matchExpressions=shapes.not_null(
            listed(replace(_EXPRESSION, value_rule=kubernetes_rules.expression))
        ),
    ),
    title="V1LabelSelector",
)

IMAGE = text(names.IMAGE)
ENV = listed(model("V1EnvVar"), "name")
MOUNTS = listed(model("V1VolumeMount"), "mountPath")
TOLERATIONS = listed(model("V1Toleration"), *pods.TOLERATION_IDENTITY)

_DECISIVE_PROBE = replace(model("V1Probe"), value_rule=kubernetes_rules.single_success)
_READINESS_PROBE = shapes.refusing(
    model("V1Probe"),
    {"terminationGracePeriodSeconds": "a readiness probe stops no container; leave this out"},
)
_POD_RESOURCES = shapes.refusing(
    shapes.record(limits=kubernetes_fields.POD_RESOURCES, requests=kubernetes_fields.POD_RESOURCES),
    {"claims": "a pod has resourceClaims, and its containers have claims"},
)

# By model and field, or by field alone where it means the same in every model.
_REFINED: dict[str, Shape] = {
    **kubernetes_fields.FIELDS,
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
    **dict.fromkeys(("livenessProbe", "startupProbe"), _DECISIVE_PROBE),
    "sysctls": replace(listed(model("V1Sysctl")), value_rule=kubernetes_rules.distinct("name")),
    "readinessProbe": _READINESS_PROBE,
    "resizePolicy": replace(
        listed(model("V1ContainerResizePolicy")), value_rule=kubernetes_rules.distinct("resourceName")
    ),
    "V1PodSpec.resources": _POD_RESOURCES,
    "V1DownwardAPIVolumeFile.fieldRef": shapes.extended(
        model("V1ObjectFieldSelector"), fieldPath=kubernetes_fields.VOLUME_FIELD_PATH
    ),
}
