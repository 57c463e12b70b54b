"""The Pod Security Standards, as the API server's PodSecurity plugin enforces them on a namespace."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import pods

LEVEL_LABEL = "pod-security.kubernetes.io/enforce"
VERSION_LABEL = "pod-security.kubernetes.io/enforce-version"
PROFILE_ANNOTATIONS = ".security."
"""What the keys of the AppArmor and seccomp annotations have in common."""

# We are not told which release `latest` is. The standards were at their strictest in 1.34.
_LATEST = 34
_VERSION = re.compile(r"v1\.(0|[1-9][0-9]{0,3})")

_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_VOLUMES = {
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim"),
    *("projected", "secret"),
}
_CONFINED = ("RuntimeDefault", "Localhost")

# Each allowed value, with the minor release of Kubernetes that first allowed it.
_SELINUX_TYPES = {"container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
_HANDLERS: tuple[Path, ...] = (
    *((probe,) for probe in ("livenessProbe", "readinessProbe", "startupProbe")),
    *(("lifecycle", hook) for hook in ("postStart", "preStop")),
)


@dataclass(frozen=True, slots=True)
class Standard:
    level: str
    """`baseline` or `restricted`."""
    minor: int = _LATEST


def enforced(labels: Mapping[str, str]) -> Standard | None:
    """Return the standard that a namespace's labels enforce, unless they allow everything."""
    level = labels.get(LEVEL_LABEL, "privileged")
    if level == "privileged":
        return None
    version = _VERSION.fullmatch(labels.get(VERSION_LABEL, ""))
    return Standard(
        "baseline" if level == "baseline" else "restricted", int(version[1]) if version else _LATEST
    )


@dataclass(frozen=True, slots=True)
class _Pod:
    annotations: Mapping[str, str]
    spec: Json
    minor: int
    containers: list[tuple[Path, Json]]

    def of_containers(self, *field: str) -> Iterator[tuple[Path, Any]]:
        """Yield one field of each container's security context, with its path."""
        within = ("securityContext", *field)
        return (((*path, *within), paths.get(container, within)) for path, container in self.containers)

    def of_all(self, *field: str) -> Iterator[tuple[Path, Any]]:
        """Yield one field of the pod's security context, and then of each container's."""
        yield ("spec", "securityContext", *field), paths.get(self.spec, ("securityContext", *field))
        yield from self.of_containers(*field)

    def listed(self, *field: str) -> Iterator[tuple[Path, Json]]:
        """Yield each item of a list in the spec, with a path that finds it by its name."""
        items = paths.get(self.spec, field) or ()
        return ((("spec", *field, paths.named(item.get("name") or "")), item) for item in items)

    @property
    def in_user_namespace(self) -> bool:
        return self.minor >= 35 and self.spec.get("hostUsers") is False

    @property
    def on_linux(self) -> bool:
        return self.minor < 25 or paths.get(self.spec, ("os", "name")) != "windows"


def _host_ports(pod: _Pod) -> Iterator[Path]:
    for path, container in pod.containers:
        for port in container.get("ports") or ():
            if port.get("hostPort"):
                yield (*path, "ports", paths.item_of(port, ["containerPort"]))


def _probed_hosts(pod: _Pod) -> Iterator[Path]:
    for path, container in pod.containers:
        for handler in _HANDLERS:
            if any(paths.get(container, (*handler, kind, "host")) for kind in ("httpGet", "tcpSocket")):
                yield (*path, *handler)


def _added_beyond(pod: _Pod, allowed: set[str]) -> Iterator[Path]:
    for path, added in pod.of_containers("capabilities", "add"):
        yield from ((*path, paths.named(name)) for name in added or () if name not in allowed)


def _unconfined(pod: _Pod, profile: str) -> Iterator[Path]:
    return (
        path
        for path, given in pod.of_all(profile)
        if given is not None and given.get("type") not in _CONFINED
    )


def _unconfined_by_annotation(pod: _Pod, prefix: str, allowed: tuple[str, ...]) -> Iterator[Path]:
    for key, profile in pod.annotations.items():
        if key.startswith(prefix) and profile not in allowed and not profile.startswith("localhost/"):
            yield paths.annotation(key)


def _apparmor(pod: _Pod) -> Iterator[Path]:
    yield from _unconfined(pod, "appArmorProfile")
    yield from _unconfined_by_annotation(pod, pods.APP_ARMOR, ("", "runtime/default"))


def _seccomp(pod: _Pod) -> Iterator[Path]:
    if pod.minor >= 19:
        yield from _unconfined(pod, "seccompProfile")
        return
    for prefix in (
        "seccomp.security.alpha.kubernetes.io/pod",
        "container.seccomp.security.alpha.kubernetes.io/",
    ):
        yield from _unconfined_by_annotation(pod, prefix, ("runtime/default", "docker/default"))


def _selinux(pod: _Pod) -> Iterator[Path]:
    for field in ("user", "role", "type"):
        for path, value in pod.of_all("seLinuxOptions", field):
            if value and not (field == "type" and _allows(_SELINUX_TYPES, value, pod)):
                yield path


def _allows(since: Mapping[str, int], value: str, pod: _Pod) -> bool:
    return value in since and since[value] <= pod.minor


def _unmasked(pod: _Pod) -> Iterator[Path]:
    return (path for path, mount in pod.of_containers("procMount") if mount not in (None, "Default"))


def _unset(pod: _Pod, field: str) -> Iterator[Path]:
    """Yield where a container lacks a field that it does not inherit from the pod either."""
    if paths.get(pod.spec, ("securityContext", field)) is None:
        yield from (path for path, value in pod.of_containers(field) if value is None)


def _maybe_root(pod: _Pod) -> Iterator[Path]:
    if not pod.in_user_namespace:
        yield from (path for path, value in pod.of_all("runAsNonRoot") if value is False)
        yield from _unset(pod, "runAsNonRoot")


def _other_volumes(pod: _Pod) -> Iterator[Path]:
    for path, volume in pod.listed("volumes"):
        # A volume with no source is an emptyDir.
        if any(source is not None and key not in ("name", *_VOLUMES) for key, source in volume.items()):
            yield path


@dataclass(frozen=True, slots=True)
class _Check:
    since: int
    demand: str
    """Completes "the namespace's Pod Security level ..."."""
    find: Callable[[_Pod], Iterator[Path]]


# fmt: off
_BASELINE = (
    _Check(0, "forbids host namespaces",
           lambda pod: (("spec", key) for key in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(key))),
    _Check(0, "forbids privileged containers",
           lambda pod: (path for path, on in pod.of_containers("privileged") if on)),
    _Check(0, "forbids host processes",
           lambda pod: (path for path, on in pod.of_all("windowsOptions", "hostProcess") if on)),
    _Check(0, "forbids this capability", lambda pod: _added_beyond(pod, _CAPABILITIES)),
    _Check(0, "forbids hostPath volumes",
           lambda pod: (path for path, volume in pod.listed("volumes")
                        if volume.get("hostPath") is not None)),
    _Check(0, "forbids host ports", _host_ports),
    _Check(34, "forbids a host in probes and lifecycle hooks", _probed_hosts),
    _Check(0, "forbids an unconfined AppArmor profile", _apparmor),
    _Check(0, "forbids an unconfined seccomp profile", _seccomp),
    _Check(0, "forbids this SELinux option", _selinux),
    _Check(0, "forbids an unmasked /proc", lambda pod: iter(()) if pod.in_user_namespace else _unmasked(pod)),
    _Check(0, "forbids this sysctl",
           lambda pod: (path for path, sysctl in pod.listed("securityContext", "sysctls")
                        if not _allows(_SYSCTLS, sysctl.get("name") or "", pod))),
)
_RESTRICTED = (
    _Check(0, "forbids this type of volume", _other_volumes),
    _Check(35, "forbids an unmasked /proc", _unmasked),
    _Check(0, "needs runAsNonRoot: true", _maybe_root),
    _Check(23, "forbids runAsUser: 0",
           lambda pod: (path for path, user in pod.of_all("runAsUser")
                        if user == 0 and not pod.in_user_namespace)),
    _Check(8, "needs allowPrivilegeEscalation: false",
           lambda pod: (path for path, on in pod.of_containers("allowPrivilegeEscalation")
                        if on is not False and pod.on_linux)),
    _Check(19, "needs a seccompProfile",
           lambda pod: (path for path in _unset(pod, "seccompProfile") if pod.on_linux)),
    _Check(22, "needs capabilities.drop: [ALL]",
           lambda pod: ((*path, paths.named("ALL"))
                        for path, dropped in pod.of_containers("capabilities", "drop")
                        if "ALL" not in (dropped or ()) and pod.on_linux)),
    _Check(22, "forbids this capability",
           lambda pod: (path for path in _added_beyond(pod, {"NET_BIND_SERVICE"}) if pod.on_linux)),
)
# fmt: on


def violations(pod: Json, standard: Standard) -> dict[Path, str]:
    """Return each field of a pod that the standard refuses, whether for its value or its absence, and why."""
    spec = pod.get("spec") or {}
    annotations = paths.get(pod, ("metadata", "annotations")) or EMPTY
    subject = _Pod(annotations, spec, standard.minor, list(pods.containers(spec)))
    checks = _BASELINE if standard.level == "baseline" else (*_RESTRICTED, *_BASELINE)
    return {
        path: f"the namespace's Pod Security level {standard.level} {check.demand}"
        for check in checks
        if check.since <= standard.minor
        for path in check.find(subject)
    }
