"""The CustomResourceDefinitions for the local control plane: the projects' own, or open stand-ins."""

from pathlib import Path

import yaml

from testbed import programs
from testbed.api import Json
from webhook.workloads import clusters

UPSTREAM = programs.ROOT.parent / "shared" / "upstream"

_KINDS = {
    "kuberay": ("ray.io", ["v1", "v1alpha1"], ["RayCluster", "RayJob", "RayService", "RayCronJob"]),
    "volcano": ("scheduling.volcano.sh", ["v1beta1"], ["PodGroup"]),
    "scheduler-plugins": ("scheduling.x-k8s.io", ["v1alpha1"], ["PodGroup"]),
    "openreports": ("openreports.io", ["v1alpha1"], ["Report"]),
}


def are_real() -> bool:
    return (UPSTREAM / "crds").is_dir()


def of(project: str) -> list[Json]:
    """The CRDs of `kuberay`, `volcano`, `scheduler-plugins` or `openreports`."""
    if are_real():
        return [crd for file in sorted((UPSTREAM / "crds" / project).glob("*.yaml")) for crd in read(file)]
    group, versions, kinds = _KINDS[project]
    return [stand_in(group, versions, kind) for kind in kinds]


def read(file: Path) -> list[Json]:
    return [document for document in yaml.load_all(file.read_bytes(), yaml.CSafeLoader) if document]


def _open(**properties: Json) -> Json:
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def stand_in(group: str, versions: list[str], kind: str) -> Json:
    """A CRD that stores anything. It fills in a RayCluster's group defaults, as KubeRay's does."""
    plural, schema = f"{kind.lower()}s", _open()
    if kind == "RayCluster":
        numbers = {name: {"type": "integer", "default": n} for name, n in clusters.GROUP_DEFAULTS.items()}
        schema = _open(spec=_open(workerGroupSpecs={"type": "array", "items": _open(**numbers)}))
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[0],
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }
                for version in versions
            ],
        },
    }
