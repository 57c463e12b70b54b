"""The cluster's PriorityClasses and RuntimeClasses, which a pod names and the API server looks up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from webhook.documents import paths
from webhook.documents.paths import Json

PRIORITY_API = "scheduling.k8s.io/v1/priorityclasses"
RUNTIME_API = "node.k8s.io/v1/runtimeclasses"


@dataclass(frozen=True, slots=True)
class PriorityClass:
    value: int
    preemption_policy: str = "PreemptLowerPriority"
    global_default: bool = False

    @classmethod
    def of(cls, manifest: Json) -> Self:
        policy = manifest.get("preemptionPolicy") or "PreemptLowerPriority"
        return cls(manifest.get("value") or 0, policy, bool(manifest.get("globalDefault")))


BUILT_IN = {
    "system-cluster-critical": PriorityClass(2_000_000_000),
    "system-node-critical": PriorityClass(2_000_001_000),
}


@dataclass(frozen=True, slots=True)
class RuntimeClass:
    """What the API server adds to each pod that names the class."""

    overhead: Mapping[str, Any]
    node_selector: Mapping[str, str]
    tolerations: list[Json]

    @classmethod
    def of(cls, manifest: Json) -> Self:
        return cls(
            paths.get(manifest, ("overhead", "podFixed")) or {},
            paths.get(manifest, ("scheduling", "nodeSelector")) or {},
            paths.get(manifest, ("scheduling", "tolerations")) or [],
        )


@dataclass(frozen=True, slots=True)
class Classes:
    """The classes by name. None stands for a kind that we know nothing of, so no name counts as missing."""

    priorities: Mapping[str, PriorityClass] | None = None
    runtimes: Mapping[str, RuntimeClass] | None = None

    def priority(self, name: str | None) -> PriorityClass | None:
        return self.priorities.get(name) if name and self.priorities else None

    def runtime(self, name: str | None) -> RuntimeClass | None:
        return self.runtimes.get(name) if name and self.runtimes else None
