"""`raypolicy serve` beside the local control plane, reached through the registration in manifests/."""

import base64
import http.client
import json
import secrets
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import yaml

from testbed import crds, processes, programs
from testbed.api import Json
from testbed.controlplane import ControlPlane
from webhook.registration.hooks import GENERATED_SUFFIX

NAMESPACE = "raypolicy-system"
MANIFESTS = programs.ROOT / "manifests"
_REGISTRATION = "MutatingWebhookConfiguration"
_CONFIGURATIONS = (_REGISTRATION, "ValidatingWebhookConfiguration")
_REGISTRATION_PATH = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/00-raypolicy"
_LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/raypolicy"
_LOCAL_SERVICE = {"type": "ExternalName", "externalName": "localhost"}


def plain_install() -> list[Json]:
    """The objects of `kubectl apply -k manifests`."""
    return crds.read(MANIFESTS / "install.yaml")


def configurations() -> list[Json]:
    """The mutating and the validating configuration, as shipped."""
    return [manifest for manifest in plain_install() if manifest["kind"] in _CONFIGURATIONS]


def registration() -> Json:
    return configurations()[0]


def register(plane: ControlPlane, port: int, ca_file: Path) -> None:
    """Applies the shipped configurations, changed only in where they send reviews."""
    # Applying over an earlier registration would keep what others wrote there, such as a caBundle.
    _delete_registration(plane)
    for configuration in reversed(configurations()):
        for hook in configuration["webhooks"]:
            hook["clientConfig"] = {
                "url": f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}",
                "caBundle": base64.b64encode(ca_file.read_bytes()).decode(),
            }
        plane.api.create(configuration)
    settle(plane)


def unregister(plane: ControlPlane) -> None:
    _delete_registration(plane)
    settle(plane)


def _delete_registration(plane: ControlPlane) -> None:
    for kind in _CONFIGURATIONS:
        plane.api.request("DELETE", f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}s/00-raypolicy")


def install(plane: ControlPlane, port: int, manifests: list[Json] | None = None) -> Path:
    """Applies the whole install, and returns a kubeconfig that holds its ServiceAccount's token.

    With no kubelet the Deployment runs nothing, so the Service becomes an alias of localhost, where callers
    serve on `port`. The certificate is still checked against the Service's name. Call `settle` once the
    caBundle is in place.
    """
    _delete_registration(plane)
    for manifest in manifests or plain_install():
        plane.api.apply(_served_locally(manifest, port))
    return plane.kubeconfig_for({"token": plane.token_of(NAMESPACE, "raypolicy")}, NAMESPACE)


def _served_locally(manifest: Json, port: int) -> Json:
    if manifest["kind"] == "Service":
        manifest["spec"] = dict(_LOCAL_SERVICE)
    elif manifest["kind"] in _CONFIGURATIONS:
        for hook in manifest["webhooks"]:
            hook["clientConfig"]["service"]["port"] = port
    return manifest


def local_manifests(destination: Path, port: int, source: Path = MANIFESTS) -> Path:
    """Copies manifests/ for Helm and `kubectl apply -k`, with the same two changes that `install` makes.

    Never install the originals here: the API server would dial the Service's cluster IP, which is not on this
    machine, as soon as the policies' ConfigMap is written.
    """
    shutil.copytree(source, destination)
    plain, templates = destination / "install.yaml", destination / "chart" / "templates"
    plain.write_text(yaml.safe_dump_all(_served_locally(manifest, port) for manifest in crds.read(plain)))
    service, hooks = templates / "service.yaml", templates / "registration.yaml"
    service.write_text(f"{service.read_text().partition('spec:')[0]}spec: {json.dumps(_LOCAL_SERVICE)}\n")
    before, after = hooks.read_text().split("port: 443")
    hooks.write_text(f"{before}port: {port}{after}")
    return destination


def settle(plane: ControlPlane) -> None:
    """Returns once the API server acts on every registration written so far.

    It learns of them through one ordered watch, so a registration written now is the last to take effect.
    This one's condition cannot be evaluated, which refuses a probe without any webhook being called.
    """
    name = f"barrier-{secrets.token_hex(4)}"
    hook = {
        "name": f"{name}.raypolicy.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": plane.url},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
        ],
        "objectSelector": {"matchLabels": {"barrier": name}},
        "matchConditions": [{"name": "refuse", "expression": "object.absent == 1"}],
    }
    barrier = plane.api.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": _REGISTRATION,
            "metadata": {"name": name},
            "webhooks": [hook],
        }
    )
    probe = {"metadata": {"name": name, "labels": {"barrier": name}}}
    path = "/api/v1/namespaces/default/configmaps?dryRun=All"
    processes.wait_for(lambda: plane.api.request("POST", path, probe).status == 403, "the registration")
    plane.api.delete(barrier)


def get(metrics_port: int, path: str) -> tuple[int, str]:
    """The status and text of a replica's probe or metrics."""
    connection = http.client.HTTPConnection("127.0.0.1", metrics_port, timeout=10)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Webhook(processes.Process):
    """One `raypolicy serve`. Entering starts it and waits until it is ready; leaving ends and unregisters it.

    It gets a certificate directory of its own unless `flags` name a source of certificates.
    """

    def __init__(
        self,
        plane: ControlPlane,
        policies: Path,
        *flags: str,
        kubeconfig: Path | None = None,
        port: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.plane = plane
        self.policies = policies
        self.port = port or processes.free_port()
        self.metrics_port = processes.free_port()
        self.cert_dir = plane.directory / f"certs-{self.metrics_port}"
        self._registered = False
        command = [
            *(sys.executable, "-m", "webhook", "serve"),
            f"--policies={policies}",
            f"--port={self.port}",
            f"--metrics-port={self.metrics_port}",
            f"--kubeconfig={kubeconfig or plane.kubeconfig}",
            *flags,
        ]
        if not any(flag.startswith("--cert-") for flag in flags):
            self.cert_dir.mkdir()
            command.append(f"--cert-dir={self.cert_dir}")
        super().__init__(command, plane.directory / f"raypolicy-{self.metrics_port}.log", env)

    def __enter__(self) -> Self:
        self.start()
        try:
            self.wait_until(self.ready)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        if self._registered:
            unregister(self.plane)
            # The next one would otherwise wait for this one's Lease to expire.
            self.plane.api.request("DELETE", _LEASE)

    def register(self) -> None:
        self._registered = True
        if not self.leads():
            # One that was killed may have left its Lease behind.
            self.plane.api.request("DELETE", _LEASE)
        register(self.plane, self.port, self.cert_dir / "ca.crt")
        self.wait_until_registered()

    def wait_until_registered(self) -> None:
        """Returns once the API server acts on the hooks that the leader generates for its policies."""

        def generated() -> bool:
            hooks = self.plane.api.get(_REGISTRATION_PATH)["webhooks"]
            return any(hook["name"].endswith(GENERATED_SUFFIX) for hook in hooks)

        self.wait_until(generated)
        self.wait_until(lambda: not self.leads() or "\nraypolicy_registration_current 1" in self.metrics())
        settle(self.plane)

    def leads(self) -> bool:
        return "\nraypolicy_leader 1" in self.metrics()

    def ready(self) -> bool:
        return get(self.metrics_port, "/readyz")[0] == 200

    def metrics(self) -> str:
        return get(self.metrics_port, "/metrics")[1]
