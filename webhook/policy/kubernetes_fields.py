"""What the API server demands of single fields of a pod: enums, ranges and formats.

A key is a model and a field, or a field alone where it means the same in every model.
"""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from webhook.documents import names, quantities, selectors
from webhook.policy import kubernetes_rules, shapes, validation
from webhook.policy.shapes import Shape, at_least, listed, one_of, required, text
from webhook.workloads import pods, resources

_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_METADATA = ("metadata.name", "metadata.namespace", "metadata.uid")
_FOR_VARIABLES = (
    *_METADATA,
    *("spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
_FOR_VOLUMES = (*_METADATA, "metadata.labels", "metadata.annotations")


def _matching(description: str, pattern: str) -> Shape:
    return text(names.Format(description, re.compile(pattern, re.DOTALL)))


def _checked(shape: Shape, rule: Callable[[Any], str | None]) -> Shape:
    return replace(shape, value_rule=rule)


def _between(minimum: int, maximum: int) -> Shape:
    return Shape("integer", minimum=minimum, maximum=maximum)


def _parsed_by(parse: Callable[[str], object], description: str) -> Shape:
    def rule(value: str) -> str | None:
        try:
            parse(value)
        except ValueError:
            return f"must be {description}"
        return None

    return _checked(shapes.STRING, rule)


def _field_path(*allowed: str) -> Shape:
    def rule(path: str) -> str | None:
        if match := _SUBSCRIPT.fullmatch(path):
            key = match[2] if match[1] == "labels" else match[2].lower()
            return None if names.LABEL_KEY.fits(key) else f"the key must be {names.LABEL_KEY.description}"
        if path in allowed:
            return None
        listing = f"; use one of {', '.join(allowed)}, metadata.labels['KEY'], metadata.annotations['KEY']"
        return f"is not a field that a pod can be told here{validation.suggestion(path, allowed) or listing}"

    return _checked(shapes.STRING, rule)


def _file_mode(mode: int) -> str | None:
    if mode <= 0o777:
        return None
    if re.fullmatch("[0-7]{3}", str(mode)):
        return f"is too large, because a mode is octal; write 0{mode}, or {int(str(mode), 8)} in JSON"
    return "must be an octal mode from 0 to 0777"


def _port(port: int | str) -> str | None:
    is_valid = 1 <= port <= 65535 if isinstance(port, int) else names.PORT_NAME.fits(port)
    if is_valid:
        return None
    return f"must be a number from 1 to 65535, or a name of {names.PORT_NAME.description}"


def _resource_name(name: str) -> str | None:
    if "/" in name:
        return "the key must not start with requests." if name.startswith("requests.") else None
    if name in resources.STANDARD or resources.page_size(name):
        return None
    device = {"gpu": "nvidia.com/gpu", "gpus": "nvidia.com/gpu", "tpu": "google.com/tpu"}.get(name.lower())
    meant = f"; did you mean {device}?" if device else validation.suggestion(name, resources.STANDARD)
    return f"Kubernetes has no such resource{meant or '; a device needs its domain, as in nvidia.com/gpu'}"


def _pod_resource_name(name: str) -> str | None:
    if name in ("cpu", "memory") or resources.page_size(name):
        return None
    return "a pod's own resources are cpu, memory and huge pages; give any other to a container"


def _amount_of(name: str) -> Shape:
    unit = resources.page_size(name) or (1 if resources.is_extended(name) else None)
    if unit is None:
        return shapes.QUANTITY
    flaw = f"must be a whole number{'' if unit == 1 else ' of pages'}"
    return _checked(shapes.QUANTITY, lambda amount: flaw if (quantities.parse(amount) or 0) % unit else None)


def _deletion_cost(cost: str) -> str | None:
    fits = re.fullmatch("0|-?[1-9][0-9]{0,9}", cost) and -(2**31) <= int(cost) < 2**31
    return None if fits else "must be a 32-bit whole number, in quotes"


def _at_most(count: int, item: Shape) -> Shape:
    return replace(listed(item), rule=lambda items: f"takes at most {count}" if len(items) > count else None)


_KEY, _NAME, _REFERENCE = text(names.LABEL_KEY), text(names.DNS_LABEL), text(names.DNS_SUBDOMAIN)
_PORT = _between(1, 65535)
_IP = _parsed_by(ipaddress.ip_address, "an IP address")
_CIDR = _parsed_by(
    lambda value: ipaddress.ip_network(value if "/" in value else ""), "a range like 10.0.0.0/8"
)

_NO_STEP_BACK = r"(?!(?:.*/)?\.\.(?:/|\Z))"
_PATH = _matching("a path without '..'", rf"{_NO_STEP_BACK}.+")
_SUB_PATH = _matching("a relative path without '..'", rf"(?!/){_NO_STEP_BACK}.*")
_FILE = _matching("a relative path without '..'", rf"(?!/|\.\.){_NO_STEP_BACK}.+")
_DATA_KEY = _matching("a key of letters, digits, '-', '_' and '.'", r"(?!\.\Z|\.\.)[-._a-zA-Z0-9]{1,253}")
_WORD = r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_DOMAIN = _matching("a lowercase domain name", rf"\.|(?=.{{1,254}}\Z)_?{_WORD}(?:\._?{_WORD})*\.?")

PULL_POLICY = one_of("Always", "IfNotPresent", "Never")
SERVICE_TYPE = one_of("ClusterIP", "NodePort", "LoadBalancer")
ACCESS_MODES = listed(one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"))
PORT_OR_NAME = _checked(Shape("port"), _port)
VOLUME_FIELD_PATH = required(_field_path(*_FOR_VOLUMES))
CONTAINER_RESOURCES = replace(
    shapes.mapped(shapes.QUANTITY, names.LABEL_KEY), key_rule=_resource_name, item_at=_amount_of
)
POD_RESOURCES = replace(CONTAINER_RESOURCES, key_rule=_pod_resource_name)


def _pod_annotation(key: str) -> Shape:
    if key == "controller.kubernetes.io/pod-deletion-cost":
        return _checked(shapes.STRING, _deletion_cost)
    if key.startswith(pods.APP_ARMOR):
        return _matching(
            "runtime/default, unconfined or localhost/PROFILE", "|runtime/default|unconfined|localhost/.*"
        )
    return shapes.STRING


POD_METADATA = shapes.extended(
    shapes.METADATA, annotations=replace(shapes.METADATA.fields["annotations"], item_at=_pod_annotation)
)

MAY_BE_EMPTY = ("V1HTTPHeader.value", "V1Sysctl.value")
"""The required strings that may be empty."""

_SCHEDULING = {
    **dict.fromkeys(("priorityClassName", "runtimeClassName", "nodeName"), _REFERENCE),
    **dict.fromkeys(("topologyKey", "V1NodeSelectorRequirement.key", "V1PodSchedulingGate.name"), _KEY),
    **dict.fromkeys(("matchLabelKeys", "mismatchLabelKeys"), listed(_KEY)),
    **dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), one_of("Honor", "Ignore")),
    **dict.fromkeys(("maxSkew", "minDomains"), at_least(1)),
    "nodeSelector": shapes.LABELS,
    "weight": _between(1, 100),
    "preemptionPolicy": one_of("PreemptLowerPriority", "Never"),
    "whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway"),
    "V1PodAffinityTerm.namespaces": listed(_NAME),
    "V1NodeSelectorRequirement.operator": one_of(*selectors.OPERATORS, "Gt", "Lt"),
    "V1NodeSelectorRequirement.values": listed(text(names.LABEL_VALUE)),
    "V1Toleration.key": text(names.LABEL_KEY.or_exactly("")),
    "V1Toleration.value": text(names.LABEL_VALUE),
    "V1Toleration.operator": one_of("Exists", "Equal", "Lt", "Gt"),
    "V1Toleration.effect": one_of("NoSchedule", "PreferNoSchedule", "NoExecute", ""),
    "V1PodSchedulingGroup.podGroupName": _REFERENCE,
}

_PODS = {
    **dict.fromkeys(("serviceAccountName", "V1PodSpec.serviceAccount", "hostnameOverride"), _REFERENCE),
    **dict.fromkeys(("hostname", "subdomain", "V1PodResourceClaim.name"), _NAME),
    **dict.fromkeys(("resourceClaimName", "resourceClaimTemplateName"), _REFERENCE),
    **dict.fromkeys(("V1PodSpec.restartPolicy", "V1Container.restartPolicy"), one_of("Always", "OnFailure", "Never")),
    "terminationGracePeriodSeconds": shapes.LONG,
    "activeDeadlineSeconds": at_least(1),
    "conditionType": _KEY,
    "overhead": CONTAINER_RESOURCES,
    "dnsPolicy": one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    "V1PodDNSConfig.nameservers": _at_most(3, _IP),
    "V1PodDNSConfig.searches": listed(_DOMAIN),
    "V1HostAlias.ip": _IP,
    "V1HostAlias.hostnames": listed(_REFERENCE),
    "V1PodOS.name": one_of("linux", "windows"),
    "V1LocalObjectReference.name": required(_REFERENCE),
}  # fmt: skip

_CONTAINERS = {
    **dict.fromkeys(("V1ResourceRequirements.limits", "V1ResourceRequirements.requests"), CONTAINER_RESOURCES),
    **dict.fromkeys(("imagePullPolicy", "pullPolicy"), PULL_POLICY),
    **dict.fromkeys(("V1EnvVar.name", "V1EnvFromSource.prefix"), text(names.ENV_NAME)),
    **dict.fromkeys(("V1ConfigMapKeySelector.name", "V1ConfigMapEnvSource.name"), _REFERENCE),
    **dict.fromkeys(("V1SecretKeySelector.name", "V1SecretEnvSource.name"), _REFERENCE),
    **dict.fromkeys(("V1ConfigMapKeySelector.key", "V1SecretKeySelector.key"), _DATA_KEY),
    **dict.fromkeys(("CoreV1ResourceClaim.name", "CoreV1ResourceClaim.request"), _NAME),
    **dict.fromkeys(("initialDelaySeconds", "periodSeconds", "V1Probe.timeoutSeconds"), at_least(0)),
    **dict.fromkeys(("failureThreshold", "successThreshold", "V1SleepAction.seconds"), at_least(0)),
    **dict.fromkeys(("containerPort", "V1GRPCAction.port"), _PORT),
    "V1Container.name": shapes.literal(text(names.DNS_LABEL.or_exactly("*"))),
    "V1Container.image": text(names.IMAGE),
    "V1ContainerPort.name": text(names.PORT_NAME),
    "hostPort": _between(0, 65535),
    "terminationMessagePolicy": one_of("File", "FallbackToLogsOnError"),
    "scheme": one_of("HTTP", "HTTPS"),
    "V1HTTPHeader.name": _matching("a name of letters, digits and hyphens", "[-A-Za-z0-9]+"),
    "V1Probe.terminationGracePeriodSeconds": at_least(1),
    "V1ContainerResizePolicy.resourceName": one_of("cpu", "memory"),
    "V1ContainerResizePolicy.restartPolicy": one_of("NotRequired", "RestartContainer"),
    "V1ContainerRestartRule.action": one_of("Restart", "RestartAllContainers"),
    "V1ContainerRestartRuleOnExitCodes.operator": one_of("In", "NotIn"),
    "V1ObjectFieldSelector.apiVersion": one_of("v1"),
    "V1ObjectFieldSelector.fieldPath": _field_path(*_FOR_VARIABLES),
    "V1ResourceFieldSelector.resource": _matching(
        "limits. or requests. and then cpu, memory, ephemeral-storage or hugepages-SIZE",
        r"(?:limits|requests)\.(?:cpu|memory|ephemeral-storage|hugepages-.+)",
    ),
    "divisor": shapes.QUANTITY,
    "V1FileKeySelector.volumeName": _NAME,
    "V1FileKeySelector.path": _FILE,
    "V1FileKeySelector.key": text(names.ENV_NAME),
}  # fmt: skip

_SECURITY = {
    **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), at_least(0)),
    **dict.fromkeys(("V1SeccompProfile.type", "V1AppArmorProfile.type"), one_of("RuntimeDefault", "Localhost", "Unconfined")),
    "supplementalGroups": listed(at_least(0)),
    "fsGroupChangePolicy": one_of("OnRootMismatch", "Always"),
    "supplementalGroupsPolicy": one_of("Merge", "Strict"),
    "seLinuxChangePolicy": one_of("MountOption", "Recursive"),
    "procMount": one_of("Default", "Unmasked"),
    "V1SeccompProfile.localhostProfile": _SUB_PATH,
    "V1AppArmorProfile.localhostProfile": _matching("a name with no space at either end", r"\S(?:.*\S)?"),
    "V1Sysctl.name": _matching("a name such as net.core.somaxconn", rf"(?=.{{1,253}}\Z)(?:{_WORD}[./])*{_WORD}"),
    "gmsaCredentialSpecName": _REFERENCE,
    "gmsaCredentialSpec": text(names.NOT_EMPTY),
    "runAsUserName": _matching("a Windows user's name", r'(?:[-\w. ]+\\)?(?![. ]*\Z)[^"/\\:;|=,+*?<>@\[\]\x00-\x1f]{1,104}'),
}  # fmt: skip

_VOLUMES = {
    **dict.fromkeys(("V1Volume.name", "V1VolumeMount.name", "V1VolumeDevice.name"), _NAME),
    **dict.fromkeys(("claimName", "secretName", "storageClassName", "volumeAttributesClassName"), _REFERENCE),
    **dict.fromkeys(("V1ConfigMapVolumeSource.name", "V1ConfigMapProjection.name", "V1SecretProjection.name"), _REFERENCE),
    **dict.fromkeys(("defaultMode", "V1KeyToPath.mode", "V1DownwardAPIVolumeFile.mode"), _checked(at_least(0), _file_mode)),
    **dict.fromkeys(("subPath", "subPathExpr", "V1GitRepoVolumeSource.directory"), _SUB_PATH),
    **dict.fromkeys(("V1KeyToPath.path", "V1DownwardAPIVolumeFile.path", "V1ServiceAccountTokenProjection.path"), _FILE),
    **dict.fromkeys(("V1ClusterTrustBundleProjection.path", "keyPath", "certificateChainPath", "credentialBundlePath"), _FILE),
    **dict.fromkeys(("V1HostPathVolumeSource.path", "devicePath"), _PATH),
    **dict.fromkeys(("partition", "lun"), _between(0, 255)),
    **dict.fromkeys(("V1VolumeResourceRequirements.limits", "V1VolumeResourceRequirements.requests"), shapes.mapped(shapes.QUANTITY, names.LABEL_KEY)),
    **dict.fromkeys(("iqn", "initiatorName"), _matching("an iSCSI name such as iqn.2025-01.com.example:disk", r"iqn\.\d{4}-\d\d\.[-.A-Za-z0-9]+:[^,;*&$|\s]+|eui\.[A-Za-z0-9]{16}|naa\.[A-Za-z0-9]{32}")),
    **dict.fromkeys(("V1TypedLocalObjectReference.apiGroup", "V1TypedObjectReference.apiGroup"), text(names.DNS_SUBDOMAIN.or_exactly(""))),
    "V1TypedObjectReference.namespace": _NAME,
    "mountPropagation": one_of("None", "HostToContainer", "Bidirectional"),
    "recursiveReadOnly": one_of("Disabled", "IfPossible", "Enabled"),
    "sizeLimit": shapes.QUANTITY,
    "accessModes": ACCESS_MODES,
    "volumeMode": one_of("Filesystem", "Block"),
    "expirationSeconds": _between(600, 2**32),
    "V1PersistentVolumeClaimSpec.storageClassName": text(names.DNS_SUBDOMAIN.or_exactly("")),
    "V1KeyToPath.key": _DATA_KEY,
    "V1EmptyDirVolumeSource.medium": _matching("Memory, HugePages, HugePages-SIZE or empty", "|Memory|HugePages(?:-[0-9]+[KMG]i)?"),
    "V1HostPathVolumeSource.type": one_of("", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"),
    "V1NFSVolumeSource.path": _matching("an absolute path", "/.*"),
    "V1ImageVolumeSource.reference": text(names.IMAGE),
    "V1CSIVolumeSource.driver": _matching("a driver's name such as efs.csi.aws.com", f"(?i:{names.LABELLED_NAME.pattern.pattern})"),
    "V1AzureDiskVolumeSource.cachingMode": one_of("None", "ReadOnly", "ReadWrite"),
    "V1AzureDiskVolumeSource.kind": one_of("Shared", "Dedicated", "Managed"),
}  # fmt: skip

_NETWORKS = {
    **dict.fromkeys(("V1ContainerPort.protocol", "V1ServicePort.protocol", "V1NetworkPolicyPort.protocol"), one_of("TCP", "UDP", "SCTP")),
    **dict.fromkeys(("V1ServicePort.port", "nodePort", "healthCheckNodePort", "endPort"), _PORT),
    **dict.fromkeys(("externalTrafficPolicy", "internalTrafficPolicy"), one_of("Cluster", "Local")),
    **dict.fromkeys(("appProtocol", "loadBalancerClass"), _KEY),
    **dict.fromkeys(("V1IPBlock.except", "loadBalancerSourceRanges"), listed(_CIDR)),
    "V1IPBlock.cidr": _CIDR,
    "V1ServicePort.name": _NAME,
    "V1ServiceSpec.type": SERVICE_TYPE,
    "clusterIP": _parsed_by(lambda value: value in ("", "None") or ipaddress.ip_address(value), "None or an IP address"),
    "externalIPs": listed(_IP),
    "ipFamilies": _checked(listed(one_of("IPv4", "IPv6")), kubernetes_rules.distinct()),
    "ipFamilyPolicy": one_of("SingleStack", "PreferDualStack", "RequireDualStack"),
    "sessionAffinity": one_of("None", "ClientIP"),
    "trafficDistribution": one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
    "V1ClientIPConfig.timeoutSeconds": _between(1, 86400),
}  # fmt: skip

FIELDS: dict[str, Shape] = _SCHEDULING | _PODS | _CONTAINERS | _SECURITY | _VOLUMES | _NETWORKS

REFUSED: dict[str, dict[str, str]] = {
    "V1Volume": dict.fromkeys(
        ("flocker", "glusterfs", "photonPersistentDisk", "quobyte", "scaleIO", "storageos"),
        "Kubernetes no longer has this driver; use csi or persistentVolumeClaim",
    ),
    "V1Service": {"status": "the API server owns this"},
    "V1ServiceSpec": {
        "selector": "KubeRay replaces this with the head's labels",
        "externalName": "workers reach the head through this Service, so it cannot point elsewhere",
    },
}
"""By model: the fields that no pod or Service could use, each with the reason."""
