"""The one table of which differences between two versions of an object are no edit.

KubeRay's operator reads objects into Go types and writes them back. On the way quantities are respelt, empty
structs appear, and zero values disappear. Three things read this table:

- `equality`, to compare two values of any field;
- `clusters.only_scaled`, to tell that an update needs no policy;
- `registration.changed`, to write the CEL with which the API server tells the same without calling us.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from webhook.documents import quantities
from webhook.documents.names import LAST_APPLIED

QUANTITY_MAPS = ("limits", "requests", "overhead")
QUANTITY_FIELDS = ("sizeLimit", "divisor", "size")

# What the API server, or a round trip through Go types, writes into a field that was left out.
FILLED: Mapping[str, Any] = {
    "protocol": "TCP",
    "scheme": "HTTP",
    "apiVersion": "v1",
    "divisor": "0",
    "defaultMode": 420,
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
}

_FILLED_IN_VOLUMES: Mapping[object, Mapping[str, Any]] = {
    "azureDisk": {"fsType": "ext4"},
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "scaleIO": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
}

# Go drops a zero value, except in these, where zero differs from nothing.
ZERO_COUNTS = frozenset(
    (
        *("tolerationSeconds", "terminationGracePeriodSeconds", "idleTimeoutSeconds", "defaultMode", "mode"),
        *("labelSelector", "namespaceSelector", "runAsUser", "runAsGroup", "fsGroup", "runAsNonRoot"),
        *("privileged", "allowPrivilegeEscalation", "readOnlyRootFilesystem", "automountServiceAccountToken"),
        *("hostUsers", "enableServiceLinks", "shareProcessNamespace", "enableInTreeAutoscaling"),
    )
)

# The keys of these maps are the author's own, and Go keeps each of them whatever its value.
_FREE_MAPS = frozenset(
    (
        *("labels", "annotations", "headServiceAnnotations", "nodeSelector", "matchLabels", "selector"),
        *("rayStartParams", "clusterSelector", "volumeAttributes", "options", *QUANTITY_MAPS),
    )
)

SCALE_FIELDS = ("replicas", "scaleStrategy", "suspend")


def means_nothing(key: str, value: Any, parent: object = None) -> bool:
    """Whether a field with this value is the same as a field that is left out."""
    if parent in _FREE_MAPS and isinstance(value, str | int):
        return False
    if parent == "autoscalerOptions" and key == "resources":
        return value is None  # Even an empty one replaces KubeRay's default.
    filled = _FILLED_IN_VOLUMES.get(parent, FILLED).get(key)
    return value is None or value == filled or (not value and key not in ZERO_COUNTS)


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number that is compared by its value."""


@dataclass(frozen=True, slots=True)
class Items:
    """A list that is compared item by item."""

    item: Shape
    longest: int
    """CEL cannot loop over two lists at once, so it needs a limit. Longer lists must be equal there."""


@dataclass(frozen=True, slots=True)
class Fields:
    """A map whose values must be equal, except as stated here. An empty list counts as left out anywhere."""

    ignored: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """The keys that may be on one side only, if their value means nothing."""
    inner: Mapping[str, Shape] = field(default_factory=dict)
    """The shapes of some values. The key "*" stands for all."""
    costly: bool = False
    """Whether CEL looks inside only while the object is small enough for the API server's cost limit."""


Shape = Quantity | Items | Fields


def _each(shape: Shape, *keys: str) -> dict[str, Shape]:
    return dict.fromkeys(keys, shape)


# Where the allowances above hold for a whole update. To leave a place out is safe: an update that differs
# there is judged like any edit.

_QUANTITIES = _each(Quantity(), *QUANTITY_FIELDS)
_TEMPLATE_METADATA = Fields(optional=("labels", "annotations", "name", "namespace"))
_RESOURCES = Fields(optional=QUANTITY_MAPS, inner=_each(Fields(inner={"*": Quantity()}), *QUANTITY_MAPS))
_VARIABLES = Items(
    Fields(
        optional=("value", "readOnly", "subPath", "hostPort", "name"),
        inner={
            "valueFrom": Fields(inner={"resourceFieldRef": Fields(optional=("divisor",), inner=_QUANTITIES)})
        },
    ),
    longest=64,
)
_SERVICE = Fields(
    ignored=("status",),
    optional=("metadata", "spec"),
    inner={
        "metadata": _TEMPLATE_METADATA,
        "spec": Fields(inner={"ports": Items(Fields(optional=("targetPort",)), longest=16)}),
    },
)
_CONTAINER = Fields(
    optional=("resources", "imagePullPolicy", "workingDir", "stdin", "tty"),
    inner={
        "resources": _RESOURCES,
        **_each(_VARIABLES, "env", "volumeMounts", "ports"),
        **_each(Fields(optional=("initialDelaySeconds",)), "livenessProbe", "readinessProbe", "startupProbe"),
    },
)
_VOLUME_SOURCE = Fields(optional=("medium", "readOnly"), inner=_QUANTITIES)
_VOLUME_OR_TOLERATION = Fields(
    optional=("key", "value", "effect"),
    inner=_each(_VOLUME_SOURCE, "emptyDir", "persistentVolumeClaim", "hostPath"),
)
_POD_SPEC = Fields(
    optional=(
        *("nodeSelector", "hostNetwork", "hostIPC", "hostPID"),
        *("serviceAccountName", "priorityClassName", "schedulerName"),
    ),
    inner={
        **_each(Items(_CONTAINER, longest=16), "containers", "initContainers"),
        **_each(Items(_VOLUME_OR_TOLERATION, longest=32), "volumes", "tolerations"),
    },
)

# An object of any of Ray's kinds is compared as its annotations, labels and owners, its specs and its groups.

ANNOTATIONS = Fields(ignored=(LAST_APPLIED,))

SPEC = Fields(
    # All but `suspend` are compared in their own right, as a spec or a group.
    ignored=(
        *("suspend", "jobTemplate", "rayClusterSpec", "rayClusterConfig"),
        *("headGroupSpec", "workerGroupSpecs", "submitterPodTemplate"),
    ),
    optional=(
        *("rayVersion", "headServiceAnnotations", "metadata", "clusterSelector", "shutdownAfterJobFinishes"),
        *("runtimeEnvYAML", "entrypoint", "jobId", "serveConfigV2", "excludeHeadPodFromServeSvc"),
    ),
    inner={
        "autoscalerOptions": Fields(
            inner={"resources": _RESOURCES, **_each(_VARIABLES, "env", "volumeMounts")}
        ),
        "serveService": _SERVICE,
    },
)
"""An object's own spec, a RayCronJob's job template, or the spec of the cluster inside either."""

GROUP = Fields(
    ignored=SCALE_FIELDS,
    optional=("rayStartParams", "labels", "resources", "serviceType"),
    inner={
        "headService": _SERVICE,
        "template": Fields(
            optional=("metadata",), inner={"metadata": _TEMPLATE_METADATA, "spec": _POD_SPEC}, costly=True
        ),
    },
)
"""The head, a worker group, or a job's submitter as a group with nothing but a template."""


def alike(one: Any, other: Any, shape: Shape | None) -> bool:
    """Whether two values that are not equal differ only as their shape allows."""
    if isinstance(shape, Fields):
        return isinstance(one, dict) and isinstance(other, dict) and fields_alike(one, other, shape)
    if isinstance(shape, Items):
        if not (isinstance(one, list) and isinstance(other, list) and len(one) == len(other)):
            return False
        return all(a == b or alike(a, b, shape.item) for a, b in zip(one, other, strict=True))
    if isinstance(shape, Quantity):
        amount = quantities.parse(one)
        return amount is not None and amount == quantities.parse(other)
    return False


def fields_alike(one: Mapping[str, Any], other: Mapping[str, Any], shape: Fields) -> bool:
    for key, value in other.items():
        if key not in one:
            if not _may_be_absent(key, value, shape):
                return False
        elif value != one[key] and key not in shape.ignored:
            inner = shape.inner.get(key) or shape.inner.get("*")
            if not alike(one[key], value, inner):
                return False
    return all(key in other or _may_be_absent(key, value, shape) for key, value in one.items())


def _may_be_absent(key: str, value: Any, shape: Fields) -> bool:
    if key in shape.ignored or value is None or value == []:
        return True
    return key in shape.optional and means_nothing(key, value)
