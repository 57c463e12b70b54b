"""What the API server demands of several fields of one Kubernetes value together.

Each rule says what is wrong and what to write, or returns None. These cover the values that merge whole,
such as a volume or a probe. Where an author's value can meet a policy's, a guard judges the two.
"""

import ipaddress
import re
from collections.abc import Callable, Iterable
from typing import Any

from webhook.documents import names, paths, quantities
from webhook.documents.paths import Json
from webhook.policy import shapes

Rule = Callable[[Json], str | None]

_DIVISORS = {
    "cpu": [quantities.parse(text) for text in ("0", "1m", "1")],
    "bytes": [0, *(base**power for base in (1000, 1024) for power in range(7))],
}


def _needs(*fields: str) -> Rule:
    def rule(value: Json) -> str | None:
        return next((f"{field} is required" for field in fields if not value.get(field)), None)

    return rule


def _one_source(value: Json) -> str | None:
    sources = [key for key, source in value.items() if key != "name" and source is not None]
    return None if len(sources) == 1 else "give exactly one source"


def not_both(one: str, other: str) -> Rule:
    return lambda value: f"give {one} or {other}, not both" if value.get(one) and value.get(other) else None


def _repeated(values: Iterable[object]) -> object:
    seen = set()
    for value in values:
        if value in seen:
            return value
        seen.add(value)
    return None


def distinct(field: str | None = None) -> Callable[[list[Any]], str | None]:
    """Return a rule that no two items of a list are the same, or have the same value in a field."""

    def rule(items: list[Any]) -> str | None:
        value = _repeated(item if field is None else item[field] for item in items)
        return f"give {value} only once" if value else None

    return rule


# Scheduling


def _toleration(value: Json) -> str | None:
    exists = value.get("operator") == "Exists"
    if exists and value.get("value"):
        return "with operator Exists, leave the value out"
    if not exists and not value.get("key"):
        return "a toleration without a key needs operator: Exists"
    if value.get("tolerationSeconds") is not None and value.get("effect") != "NoExecute":
        return "tolerationSeconds needs effect: NoExecute"
    return None


def expression(value: Json) -> str | None:
    if (value.get("operator") in ("Exists", "DoesNotExist")) == bool(value.get("values")):
        return "Exists and DoesNotExist take no values, and the other operators need them"
    return None


def _comparison(value: Json) -> str | None:
    if value["operator"] in ("Gt", "Lt") and not re.fullmatch("[0-9]{1,18}", ",".join(value["values"])):
        return f"{value['operator']} takes one value, which is a whole number in quotes"
    return None


def _node_term(term: Json) -> str | None:
    for need in term.get("matchFields") or ():
        if need["key"] != "metadata.name" or need["operator"] not in ("In", "NotIn"):
            return "matchFields takes only metadata.name, with In or NotIn; use matchExpressions for labels"
        if len(need["values"]) != 1 or not names.DNS_SUBDOMAIN.fits(need["values"][0]):
            return "each of matchFields takes the name of one node"
    return None


def _label_keys(term: Json) -> str | None:
    keys = [*(term.get("matchLabelKeys") or ()), *(term.get("mismatchLabelKeys") or ())]
    selector = term.get("labelSelector")
    if keys and selector is None:
        return "matchLabelKeys and mismatchLabelKeys need a labelSelector"
    selected = {need["key"] for need in paths.get(selector, ("matchExpressions",)) or ()}
    selected |= set(paths.get(selector, ("matchLabels",)) or ())
    if key := _repeated((*selected, *keys)):
        return f"name {key} only once among the label keys and the labelSelector"
    return None


def _spread(constraint: Json) -> str | None:
    if constraint.get("minDomains") is not None and constraint["whenUnsatisfiable"] != "DoNotSchedule":
        return "minDomains needs whenUnsatisfiable: DoNotSchedule"
    return _label_keys(constraint)


# Containers


def _divisor(selector: Json) -> str | None:
    is_cpu = selector["resource"].endswith(".cpu")
    if quantities.parse(selector.get("divisor") or 0) in _DIVISORS["cpu" if is_cpu else "bytes"]:
        return None
    return f"the divisor must be {'1 or 1m' if is_cpu else 'one whole unit, such as 1, 1M or 1Gi'}"


def _mount(mount: Json) -> str | None:
    if mount.get("recursiveReadOnly") in ("Enabled", "IfPossible"):
        if not mount.get("readOnly"):
            return "recursiveReadOnly needs readOnly: true"
        if mount.get("mountPropagation") not in (None, "None"):
            return "recursiveReadOnly cannot be combined with mountPropagation"
    return None


def _profile(profile: Json) -> str | None:
    if (profile["type"] == "Localhost") == (profile.get("localhostProfile") is not None):
        return None
    return "give localhostProfile with type: Localhost, and only then"


def single_success(probe: Json) -> str | None:
    if (probe.get("successThreshold") or 1) == 1:
        return None
    return "successThreshold must be 1, except in a readinessProbe"


# Volumes


def _downward_file(file: Json) -> str | None:
    if file.get("resourceFieldRef") and not file["resourceFieldRef"].get("containerName"):
        return "in a volume, resourceFieldRef needs a containerName"
    return shapes.exactly_one("fieldRef", "resourceFieldRef")(file)


def _projected(volume: Json) -> str | None:
    sources = (source for each in volume.get("sources") or () for source in each.values() if source)
    files = (item for source in sources for item in source.get("items") or [source])
    path = _repeated(file["path"] for file in files if file.get("path"))
    return f"two sources write the file {path}" if path else None


def _claim(spec: Json) -> str | None:
    if not quantities.parse(paths.get(spec, ("resources", "requests", "storage"))):
        return "resources.requests.storage must be above zero"
    if "ReadWriteOncePod" in spec["accessModes"] and len(set(spec["accessModes"])) > 1:
        return "ReadWriteOncePod cannot be combined with another access mode"
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    return (
        "give dataSource or dataSourceRef, not both" if source and reference not in (None, source) else None
    )


def _data_source(source: Json) -> str | None:
    if source.get("apiGroup") or source["kind"] == "PersistentVolumeClaim":
        return None
    return "any kind but PersistentVolumeClaim needs an apiGroup"


def _azure_disk(disk: Json) -> str | None:
    start = "/subscriptions/" if disk.get("kind") == "Managed" else "https://"
    return None if disk["diskURI"].startswith(start) else f"for this kind, diskURI must start with {start}"


def _fibre_channel(disk: Json) -> str | None:
    if bool(disk.get("targetWWNs")) == bool(disk.get("wwids")):
        return "give exactly one of targetWWNs, wwids"
    return "targetWWNs needs a lun" if disk.get("targetWWNs") and disk.get("lun") is None else None


def _chap(disk: Json) -> str | None:
    uses_chap = disk.get("chapAuthDiscovery") or disk.get("chapAuthSession")
    return "CHAP needs a secretRef" if uses_chap and not disk.get("secretRef") else None


# Networks


def _peer(peer: Json) -> str | None:
    selects = peer.get("podSelector") is not None or peer.get("namespaceSelector") is not None
    return None if selects != bool(peer.get("ipBlock")) else "give either ipBlock or selectors"


def _ip_block(block: Json) -> str | None:
    outer = ipaddress.ip_network(block["cidr"], strict=False)
    for text in block.get("except") or ():
        inner = ipaddress.ip_network(text, strict=False)
        if inner.prefixlen <= outer.prefixlen or inner.network_address not in outer:
            return f"{text} must be a part of {block['cidr']}"
    return None


def _port_range(rule: Json) -> str | None:
    start, end = rule.get("port"), rule.get("endPort")
    if end is None or (isinstance(start, int) and start <= end):
        return None
    return "endPort needs a port that is a number, and not a higher one"


STRUCTURE: dict[str, Rule] = {
    "V1EnvVar": not_both("value", "valueFrom"),
    "V1EnvVarSource": _one_source,
    "V1EnvFromSource": shapes.exactly_one("configMapRef", "secretRef"),
    "V1Probe": shapes.exactly_one("exec", "httpGet", "tcpSocket", "grpc"),
    "V1LifecycleHandler": shapes.exactly_one("exec", "httpGet", "tcpSocket", "sleep"),
    "V1ExecAction": _needs("command"),
    "V1ContainerRestartRule": _needs("exitCodes"),
    "V1PodResourceClaim": shapes.exactly_one("resourceClaimName", "resourceClaimTemplateName"),
    "V1PodDNSConfigOption": _needs("name"),
    "V1VolumeMount": not_both("subPath", "subPathExpr"),
    **dict.fromkeys(("V1Volume", "V1VolumeProjection"), _one_source),
    **dict.fromkeys(("V1ConfigMapKeySelector", "V1ConfigMapEnvSource"), _needs("name")),
    **dict.fromkeys(("V1ConfigMapVolumeSource", "V1ConfigMapProjection"), _needs("name")),
    **dict.fromkeys(("V1SecretKeySelector", "V1SecretEnvSource", "V1SecretProjection"), _needs("name")),
    "V1SecretVolumeSource": _needs("secretName"),
    "V1ImageVolumeSource": _needs("reference"),
    "V1EphemeralVolumeSource": _needs("volumeClaimTemplate"),
    "V1PersistentVolumeClaimSpec": _needs("accessModes", "resources"),
    "V1ClusterTrustBundleProjection": shapes.exactly_one("name", "signerName"),
    "V1DownwardAPIVolumeFile": _downward_file,
    "V1FCVolumeSource": _fibre_channel,
    "V1NetworkPolicyPeer": _peer,
}
"""By model: rules about which fields are given. A substitution counts as given."""

VALUES: dict[str, Rule] = {
    "V1Toleration": _toleration,
    "V1NodeSelectorRequirement": lambda value: expression(value) or _comparison(value),
    "V1NodeSelectorTerm": _node_term,
    "V1PodAffinityTerm": _label_keys,
    "V1TopologySpreadConstraint": _spread,
    "V1ResourceFieldSelector": _divisor,
    "V1VolumeMount": _mount,
    **dict.fromkeys(("V1SeccompProfile", "V1AppArmorProfile"), _profile),
    "V1ProjectedVolumeSource": _projected,
    "V1PersistentVolumeClaimSpec": _claim,
    **dict.fromkeys(("V1TypedLocalObjectReference", "V1TypedObjectReference"), _data_source),
    "V1AzureDiskVolumeSource": _azure_disk,
    "V1ISCSIVolumeSource": _chap,
    "V1IPBlock": _ip_block,
    "V1NetworkPolicyPort": _port_range,
}
"""By model: rules about what the fields hold, which must wait for any substitution."""
