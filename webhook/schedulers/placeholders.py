"""Where a gang's placeholder pods may run: wherever the Ray pods that they stand for could.

Placeholders cannot carry Ray's labels, or KubeRay would count them as its own. A rule that selects the gang's
own pods would then select nothing, and an affinity would wait forever. So such a rule is rewritten to select
those pods' placeholders.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from webhook.documents import paths, selectors
from webhook.documents.paths import EMPTY, Json
from webhook.workloads import clusters, pods
from webhook.workloads.sizes import PodSet

GANG_LABEL = "raypolicy.io/gang"
GROUP_LABEL = "raypolicy.io/gang-group"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True, slots=True)
class Gang:
    namespace: str
    cluster: str
    pod_labels: list[Mapping[str, str]]
    """The labels of each group's pods. A group is known by its index here."""

    @classmethod
    def of(cls, pod: Json, pod_sets: list[PodSet]) -> Gang:
        """Describe the gang that a Ray pod belongs to."""
        cluster = paths.get(pod, paths.label(pods.CLUSTER_LABEL)) or ""
        namespace = paths.get(pod, ("metadata", "namespace")) or ""
        return cls(namespace, cluster, [_pod_labels(cluster, each) for each in pod_sets])

    def placement(self, index: int, spec: Json) -> Json:
        """Return the labels and scheduling rules for the placeholders of the group with this pod spec."""
        affinity = dict(spec.get("affinity") or EMPTY)
        for kind in affinity.keys() & {"podAffinity", "podAntiAffinity"}:
            given = affinity[kind] or EMPTY
            preferred = [
                each | {"podAffinityTerm": term}
                for each in given.get(_PREFERRED) or ()
                for term in self._rules(index, [each.get("podAffinityTerm") or {}])
            ]
            affinity[kind] = _filled(
                {_REQUIRED: self._rules(index, given.get(_REQUIRED)), _PREFERRED: preferred}
            )
        return _filled(
            {
                "labels": {pods.PLACEHOLDER_LABEL: "true", GANG_LABEL: self.cluster, GROUP_LABEL: str(index)},
                "nodeSelector": spec.get("nodeSelector"),
                "tolerations": spec.get("tolerations"),
                "affinity": _filled(affinity),
                "topologySpreadConstraints": self._rules(index, spec.get("topologySpreadConstraints")),
            }
        )

    def _rules(self, index: int, rules: list[Json] | None) -> list[Json]:
        """Rewrite affinity terms or spread constraints, leaving out those that no placeholder can follow."""
        return [
            each for rule in rules or () if (each := self._rule(self.pod_labels[index], rule)) is not None
        ]

    def _rule(self, own: Mapping[str, str], rule: Json) -> Json | None:
        elsewhere = self.namespace not in (rule.get("namespaces") or [self.namespace])
        if rule.get("labelSelector") is None or (elsewhere and rule.get("namespaceSelector") is None):
            return rule
        selector = selectors.parse(rule["labelSelector"])
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            keys = [key for key in rule.get(field) or () if key in own or key in pods.REPLICA_LABELS]
            selector += tuple(
                selectors.Requirement(key, operator, frozenset([own.get(key, "")])) for key in keys
            )
        if any(need.key in pods.REPLICA_LABELS for need in selector):
            return None  # All placeholders of a group are alike.
        groups = [
            str(at) for at, labels in enumerate(self.pod_labels) if not selectors.unmet(selector, labels)
        ]
        if not groups:
            return rule
        chosen = {
            "matchLabels": {GANG_LABEL: self.cluster},
            "matchExpressions": [{"key": GROUP_LABEL, "operator": "In", "values": groups}],
        }
        replaced = ("matchLabelKeys", "mismatchLabelKeys", "namespaces", "namespaceSelector")
        return {key: value for key, value in rule.items() if key not in replaced} | {"labelSelector": chosen}


def _pod_labels(cluster: str, pod_set: PodSet) -> dict[str, str]:
    role = "head" if pod_set.name == clusters.HEAD_NAME else "worker"
    return {
        "app.kubernetes.io/name": "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
        "ray.io/is-ray-node": "yes",
        "ray.io/identifier": f"{cluster}-{role}",
        **(paths.get(pod_set.group, ("template", "metadata", "labels")) or EMPTY),
        **(pod_set.group.get("labels") or EMPTY),
        pods.CLUSTER_LABEL: cluster,
        pods.GROUP_LABEL: pod_set.name,
        "ray.io/node-type": role,
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
