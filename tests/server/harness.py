"""`raypolicy serve` as a real process without a cluster, and ways to talk to it."""

import base64
import contextlib
import http.client
import json
import os
import socket
import ssl
import sys
from pathlib import Path

import jsonpatch
from cryptography import x509
from prometheus_client.parser import text_string_to_metric_families

from testbed import processes
from tests.e2e import objects


def policy(name="stamp", kind="RayCluster", **body):
    spec = {"match": {"kind": kind}, **body}
    return json.dumps(
        {"apiVersion": "raypolicy.io/v1", "kind": "RayPolicy", "metadata": {"name": name}, "spec": spec}
    )


def stamping(name="stamp", **labels):
    return policy(name, defaults={"metadata": {"labels": labels}})


def review(manifest=None, **fields):
    manifest = manifest or objects.cluster("team")
    group, _, version = manifest["apiVersion"].rpartition("/")
    request = {
        "uid": "0b0e4a52-0000-4000-8000-000000000001",
        "kind": {"group": group, "version": version, "kind": manifest["kind"]},
        "namespace": manifest["metadata"]["namespace"],
        "name": manifest["metadata"].get("name", ""),
        "operation": "CREATE",
        "userInfo": {"username": "author"},
        "object": manifest,
    }
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | fields}
    return json.dumps(body).encode()


def padded(size):
    """A well-formed review of exactly this many bytes."""
    manifest = objects.cluster("team", padding="")
    manifest["spec"]["padding"] = "x" * (size - len(review(manifest)))
    return review(manifest)


def patched(answer, manifest=None):
    patch = json.loads(base64.b64decode(json.loads(answer)["response"]["patch"]))
    return jsonpatch.apply_patch(manifest or objects.cluster("team"), patch)


def mount(directory, files):
    """Replace a directory's files all at once, as the kubelet does for a ConfigMap or a Secret."""
    directory.mkdir(exist_ok=True)
    data = directory / f"..{len(os.listdir(directory))}_{os.urandom(4).hex()}"
    data.mkdir()
    for name, content in files.items():
        (data / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (directory / "..data_tmp").symlink_to(data.name)
    (directory / "..data_tmp").rename(directory / "..data")
    for name in files:
        with contextlib.suppress(FileExistsError):
            (directory / name).symlink_to(f"..data/{name}")


def metric(server, name, **labels):
    """The sum of a metric's series that have these labels."""
    families = text_string_to_metric_families(server.metrics())
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def entries(server, message):
    """The log entries with this message. Every line must be JSON."""
    return [entry for entry in map(json.loads, server.log().splitlines()) if entry["message"] == message]


def served_certificate(port):
    return x509.load_pem_x509_certificate(
        ssl.get_server_certificate(("127.0.0.1", port), timeout=10).encode()
    )


def peak_mib(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Standalone(processes.Process):
    def __init__(self, directory, *flags, env=None):
        self.policies, self.cert_dir = directory / "policies", directory / "certs"
        if not self.policies.exists():
            self.policies.mkdir()
            (self.policies / "stamp.yaml").write_text(stamping(tier="${namespaceLabels:tier|none}"))
        self.port, self.metrics_port = processes.free_port(), processes.free_port()
        own = {
            "RAYPOLICY_POLICIES": str(self.policies),
            "RAYPOLICY_CERT_DIR": str(self.cert_dir),
            "RAYPOLICY_PORT": str(self.port),
            "RAYPOLICY_METRICS_PORT": str(self.metrics_port),
            "KUBERNETES_SERVICE_HOST": "",
        }
        command = [sys.executable, "-m", "webhook", "serve", *map(str, flags)]
        super().__init__(command, directory / "serve.log", own | (env or {}))

    def __enter__(self):
        self.start()
        try:
            self.wait_until(lambda: self.probe("/readyz")[0] == 200)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def failed_start(self):
        """The exit status and output of a server that is expected not to start."""
        self.start()
        try:
            return self.exit_status(), self.log()
        finally:
            self.kill()

    def exit_status(self):
        return self._child.wait(60)

    def probe(self, path):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.metrics_port, timeout=10)
        ) as plain:
            plain.request("GET", path)
            response = plain.getresponse()
            return response.status, response.read().decode()

    def metrics(self):
        return self.probe("/metrics")[1]

    def trust(self):
        return ssl.create_default_context(cafile=self.cert_dir / "ca.crt")

    def connect(self, context=None):
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=context or self.trust(), timeout=30
        )
        return contextlib.closing(connection)

    def socket(self):
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.trust().wrap_socket(plain, server_hostname="localhost")

    def post(self, body, headers=None, *, method="POST", path="/mutate?timeout=5s", context=None):
        with self.connect(context) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def labels(self, namespace="team"):
        manifest = objects.cluster(namespace)
        return patched(self.post(review(manifest))[1], manifest)["metadata"]["labels"]


def head(length, extra=""):
    return f"POST /mutate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{extra}\r\n".encode()


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()
