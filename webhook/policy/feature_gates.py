"""The values that need a feature gate. We cannot see the flags of KubeRay or of the API server."""

from collections.abc import Iterator
from typing import Any

from webhook.documents.paths import Path

_KUBERAY = "KubeRay refuses this unless its operator has the {} feature gate"
_KUBERNETES = "this needs the Kubernetes feature gate {}, which is off by default in 1.34"

# Each key is a run of field names, which may end with a value.
_WARNINGS: dict[tuple[object, ...], str] = {
    ("spec", "networkPolicy"): _KUBERAY.format("RayClusterNetworkPolicy"),
    ("spec", "tlsOptions"): _KUBERAY.format("RayClusterMTLS"),
    ("spec", "historyServerOptions"): _KUBERAY.format("RayClusterHistoryServer"),
    ("gcsFaultToleranceOptions", "storage"): _KUBERAY.format("GCSFaultToleranceEmbeddedStorage"),
    ("gcsFaultToleranceOptions", "backend", "rocksdb"): _KUBERAY.format("GCSFaultToleranceEmbeddedStorage"),
    ("volumes", "image"): _KUBERNETES.format("ImageVolume"),
    ("valueFrom", "fileKeyRef"): _KUBERNETES.format("EnvFiles"),
    ("sources", "clusterTrustBundle"): _KUBERNETES.format("ClusterTrustBundleProjection"),
    ("sources", "podCertificate"): _KUBERNETES.format("PodCertificateRequest"),
    ("lifecycle", "stopSignal"): _KUBERNETES.format("ContainerStopSignals"),
    ("spec", "hostnameOverride"): _KUBERNETES.format("HostnameOverride"),
    ("seLinuxChangePolicy", "MountOption"): _KUBERNETES.format("SELinuxMount"),
    **dict.fromkeys(
        (("tolerations", "operator", "Lt"), ("tolerations", "operator", "Gt")),
        _KUBERNETES.format("TaintTolerationComparisonOperators"),
    ),
    **dict.fromkeys(
        (
            ("containers", "restartPolicy"),
            ("initContainers", "restartPolicy", "Never"),
            ("initContainers", "restartPolicy", "OnFailure"),
            ("restartPolicyRules",),
        ),
        _KUBERNETES.format("ContainerRestartRules"),
    ),
}
_LONGEST = max(map(len, _WARNINGS))


def warnings(path: Path, value: Any) -> Iterator[tuple[Path, str]]:
    """Yield each gate that a value at a path needs: the start of the path that needs it, and a warning."""
    words: tuple[object, ...] = ()
    for index, step in enumerate(path):
        if isinstance(step, str):
            words = (*words, step)
            yield from ((path[: index + 1], warning) for warning in _ending(words))
    yield from ((path, warning) for warning in _inside(words, value))


def _inside(words: tuple[object, ...], value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _ending((*words, key))
            yield from _inside((*words, key), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _inside(words, inner)
    elif isinstance(value, str):
        yield from _ending((*words, value))


def _ending(words: tuple[object, ...]) -> set[str]:
    endings = (words[-length:] for length in range(1, _LONGEST + 1))
    return {_WARNINGS[ending] for ending in endings if ending in _WARNINGS}
