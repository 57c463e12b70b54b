"""Whether two values mean the same, after the API server and Go clients have respelt them."""

from typing import Any

from webhook.documents import quantities
from webhook.documents.paths import Path

_QUANTITY_MAPS = ("limits", "requests", "overhead")
_QUANTITY_FIELDS = ("sizeLimit", "divisor", "size")

# What the API server, or a round trip through Go types, writes into a field that was left out.
_FILLED = {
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

_FILLED_IN_VOLUMES: dict[object, dict[str, str]] = {
    "azureDisk": {"fsType": "ext4"},
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "scaleIO": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
}
# Go drops a zero value, except in these, where zero differs from nothing.
_ZERO_COUNTS = {
    *("tolerationSeconds", "terminationGracePeriodSeconds", "idleTimeoutSeconds", "defaultMode", "mode"),
    *(
        "labelSelector",
        "namespaceSelector",
        "runAsUser",
        "runAsGroup",
        "fsGroup",
        "runAsNonRoot",
        "privileged",
    ),
    *("allowPrivilegeEscalation", "readOnlyRootFilesystem", "automountServiceAccountToken", "hostUsers"),
    *("enableServiceLinks", "shareProcessNamespace", "enableInTreeAutoscaling"),
}


def same(one: Any, other: Any, path: Path) -> bool:
    """Compare two values of the field at a path. Quantities compare by value."""
    return one == other or _same(one, other, path[-2] if len(path) > 1 else None, path[-1])


def _same(one: Any, other: Any, parent: object, key: object) -> bool:
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return all(
            _same(one[name], other[name], key, name)
            if name in one and name in other
            else _means_nothing(key, name, one.get(name, other.get(name)))
            for name in one.keys() | other.keys()
        )
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_same(a, b, key, None) for a, b in zip(one, other, strict=True))
    if parent in _QUANTITY_MAPS or key in _QUANTITY_FIELDS:
        amount = quantities.parse(one)
        return amount is not None and amount == quantities.parse(other)
    return False


def _means_nothing(parent: object, key: str, value: Any) -> bool:
    filled = _FILLED_IN_VOLUMES.get(parent, _FILLED).get(key)
    return value is None or value == filled or (not value and key not in _ZERO_COUNTS)
