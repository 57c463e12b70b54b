"""etcd and kube-apiserver on loopback. There are no nodes, so pods are stored and never run.

with ControlPlane() as plane:
    plane.install_crds("kuberay")
    with Webhook(plane, policies) as webhook:   # testbed.webhooks
        webhook.register()
        plane.api.create(cluster_in(plane.namespace()))
"""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from testbed import crds, processes, programs
from testbed.api import Api, Json
from webhook.pki import keypairs

OPT_IN = {"raypolicy.io/enabled": "true"}


class ControlPlane:
    """Runs while it is entered, and leaves nothing behind."""

    api: Api
    """Access as a cluster admin."""
    kubeconfig: Path
    """The same, for programs."""
    client_authority: keypairs.KeyPair
    """The CA whose client certificates the API server accepts."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as self._cleanup:
            scratch = tempfile.TemporaryDirectory(prefix="raypolicy-")
            self.directory = Path(self._cleanup.enter_context(scratch))
            self.port = processes.free_port()
            self.url = f"https://127.0.0.1:{self.port}"
            self.ca_file = self.directory / "serving" / "apiserver.crt"
            self._token = secrets.token_hex(16)
            self.kubeconfig = self.kubeconfig_for({"token": self._token})
            self._api_server = self._start_api_server(self._start_etcd())
            self._api_server.wait_until(self._ready)
            self.api = Api(self.port, self.ca_file, self._token)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self, program: str, flags: Mapping[str, object]) -> processes.Process:
        command = [programs.find(program), *(f"--{name}={value}" for name, value in flags.items())]
        process = processes.Process(command, self.directory / f"{program}.log")
        process.start()
        # The data is thrown away, so nothing is gained by waiting for a graceful exit.
        self._cleanup.callback(process.kill)
        return process

    def _start_etcd(self) -> str:
        url = f"http://127.0.0.1:{processes.free_port()}"
        flags = {
            "data-dir": self.directory / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": f"http://127.0.0.1:{processes.free_port()}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", flags)
        return url

    def _start_api_server(self, etcd: str) -> processes.Process:
        tokens, key = self.directory / "tokens.csv", self.directory / "accounts.key"
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        self.client_authority = keypairs.authority(datetime.now(UTC))
        (client_ca := self.directory / "client-ca.crt").write_bytes(self.client_authority.chain)
        flags = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.ca_file.parent,
            "token-auth-file": tokens,
            "client-ca-file": client_ca,
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "allow-privileged": "true",
            "service-cluster-ip-range": "10.0.0.0/24",
            # No controller makes each namespace's default ServiceAccount, which this plugin demands.
            "disable-admission-plugins": "ServiceAccount",
        }
        return self._start("kube-apiserver", flags)

    def _ready(self) -> bool:
        return Api(self.port, self.ca_file, self._token).request("GET", "/readyz").status == 200

    def restart_api_server(self) -> None:
        """Kills the API server and starts it again, on the same port and data."""
        self._api_server.kill()
        self._api_server.start()
        self._api_server.wait_until(self._ready)

    def start_controller_manager(self, controllers: str = "job,garbagecollector") -> processes.Process:
        flags = {
            "kubeconfig": self.kubeconfig,
            "controllers": controllers,
            "leader-elect": "false",
            "secure-port": 0,
        }
        return self._start("kube-controller-manager", flags)

    def kubeconfig_for(self, user: Mapping[str, str], namespace: str = "default") -> Path:
        """Writes a kubeconfig whose user is, say, {"token": ...} or {"tokenFile": ...}."""
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "local", "user": "local", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": dict(user)}],
            "contexts": [{"name": "local", "context": context}],
            "current-context": "local",
        }
        file = self.directory / f"kubeconfig-{secrets.token_hex(4)}"
        file.write_text(json.dumps(config))
        return file

    def token_of(self, namespace: str, service_account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return str(self.api.request("POST", path, {"spec": {}}).body["status"]["token"])

    def run(
        self, program: str, *arguments: str | Path, stdin: str | Json | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs a client against this control plane, with the user's own settings and caches out of reach."""
        own = {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "cache"),
            "KUBERC": "off",
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        result = subprocess.run(
            [programs.find(program), *arguments],
            input=json.dumps(stdin) if isinstance(stdin, dict) else stdin or "",
            env=inherited | own,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if check and result.returncode:
            raise RuntimeError(f"{program} {' '.join(map(str, arguments))}: {result.stdout}{result.stderr}")
        return result

    def kubectl(
        self, *arguments: str | Path, stdin: str | Json | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        return self.run("kubectl", *arguments, stdin=stdin, check=check)

    def helm(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.run("helm", *arguments, check=check)

    def install_crds(self, project: str) -> None:
        """Installs the CRDs of `kuberay`, `volcano` or `scheduler-plugins`."""
        self.apply_crds(crds.of(project))

    def apply_crds(self, definitions: list[Json]) -> None:
        for crd in definitions:
            self.api.apply(crd)
        processes.wait_for(lambda: all(map(self._serves, definitions)), "the CRDs to be served")

    def _serves(self, crd: Json) -> bool:
        spec = crd["spec"]
        discovery = self.api.find(f"/apis/{spec['group']}/{spec['versions'][0]['name']}") or {"resources": []}
        return any(resource["name"] == spec["names"]["plural"] for resource in discovery["resources"])

    def remove_crds(self, project: str) -> None:
        definitions = crds.of(project)
        for crd in filter(self.api.find, definitions):
            self.api.delete(crd)
        processes.wait_for(lambda: not any(map(self.api.find, definitions)), "the CRDs to go")

    def namespace(
        self,
        name: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        opted_in: bool = True,
    ) -> str:
        """Creates a namespace, under a fresh name unless one is given, and returns the name."""
        name = name or f"team-{secrets.token_hex(4)}"
        metadata = {
            "name": name,
            "labels": {**(OPT_IN if opted_in else {}), **(labels or {})},
            "annotations": dict(annotations or {}),
        }
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return name
