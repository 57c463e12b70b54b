"""Builds the image, and runs it as the chart's Deployment would, against a real API server on loopback."""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import click
import yaml

from release import containers, project
from testbed import controlplane, crds, processes, programs, webhooks
from testbed.api import Json

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_POD_FIELDS = {"metadata.name": "raypolicy-0", "metadata.uid": "0", "metadata.namespace": webhooks.NAMESPACE}

_INSPECT = """
import json, os, pathlib, sys, webhook
print(json.dumps({
    "user": [os.getuid(), os.getgid()],
    "read_only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "compiled": len(list(pathlib.Path(webhook.__file__).parent.rglob("*.so"))),
    "bytes": sum(file.lstat().st_size for file in pathlib.Path(sys.prefix).rglob("*")),
}))
"""

# It needs the two large libraries that the image trims: the Kubernetes models, and CEL.
POLICY = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: image-check}
spec:
  match:
    conditions: ["object.metadata.namespace.upperAscii() == 'ML'"]
  defaults:
    groups:
      - template:
          spec:
            nodeSelector: {checked-in: "${namespace}"}
"""


def _expect(holds: object, claim: str) -> None:
    if not holds:
        raise click.ClickException(f"expected that {claim}")
    click.echo(f"ok: {claim}")


def _render(plane: controlplane.ControlPlane, port: int, metrics_port: int) -> list[Json]:
    """The chart's objects, with only the addresses changed and one policy added."""
    values = {
        "createNamespace": True,
        "listenAddress": "127.0.0.1",
        "ports": {"webhook": port, "metrics": metrics_port},
        "policies": {"files": {"image-check.yaml": POLICY}},
    }
    arguments = [
        "raypolicy",
        project.CHART,
        f"--namespace={webhooks.NAMESPACE}",
        "--values=-",
    ]
    rendered = plane.run("helm", "template", *arguments, stdin=values).stdout
    return [manifest for manifest in yaml.safe_load_all(rendered) if manifest]


def _folder(path: Path, files: Mapping[str, str], mode: int = 0o755) -> Path:
    """Writes a volume's files so that the image's user can read them, whatever the umask."""
    path.mkdir()
    path.chmod(mode)
    for name, text in files.items():
        (path / name).write_text(text)
        (path / name).chmod(0o644)
    return path


def _container(plane: controlplane.ControlPlane, image: str, pod: Json) -> containers.Container:
    """What a kubelet would give the pod's container: its variables, its volumes and its account's token."""
    spec = pod["containers"][0]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}
    for variable in spec["env"]:
        field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        env[variable["name"]] = _POD_FIELDS[field] if field else variable["value"]

    account = {
        "token": plane.token_of(webhooks.NAMESPACE, pod["serviceAccountName"]),
        "ca.crt": plane.ca_file.read_text(),
        "namespace": webhooks.NAMESPACE,
    }
    read_only = {_SERVICE_ACCOUNT: _folder(plane.directory / "account", account)}
    writable = {}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in spec["volumeMounts"]:
        volume, folder = volumes[mount["name"]], plane.directory / f"volume-{mount['name']}"
        if "emptyDir" in volume:
            writable[mount["mountPath"]] = _folder(folder, {}, mode=0o777)
        else:
            source = f"/api/v1/namespaces/{webhooks.NAMESPACE}/configmaps/{volume['configMap']['name']}"
            files = plane.api.get(source)["data"]
            read_only[mount["mountPath"]] = _folder(folder, files)
    return containers.Container(image, env, read_only, writable)


def _check_contents(tool: str, container: containers.Container, security: Json) -> None:
    with containers.command(tool, container, ["-c", _INSPECT], program="python") as command:
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    user = [security["runAsUser"], security["runAsGroup"]]
    _expect(found["user"] == user, f"the image's own user is the chart's, {user[0]}:{user[1]}")
    _expect(found["read_only"], "the root is read-only")
    _expect(found["compiled"], "it holds the compiled build")
    click.echo(f"Its packages take {found['bytes'] / 1e6:.0f} MB, with {found['compiled']} compiled modules.")


def _check_serving(plane: controlplane.ControlPlane, command: list[str], metrics_port: int) -> None:
    server = processes.Process(command, plane.directory / "container.log")
    server.start()
    try:
        server.wait_until(lambda: webhooks.get(metrics_port, "/readyz")[0] == 200)
        webhooks.settle(plane)
        cluster = crds.read(programs.ROOT / "examples" / "cluster.yaml")[0]
        cluster["metadata"]["namespace"] = plane.namespace("ml")
        worker = plane.api.create(cluster)["spec"]["workerGroupSpecs"][0]["template"]["spec"]
        _expect(
            worker.get("nodeSelector", {}).get("checked-in") == "ml",
            "the API server stores what a policy sets",
        )
        levels = {json.loads(line)["level"] for line in server.log().splitlines() if line.startswith("{")}
        click.echo(server.log(), nl=False)
        _expect(levels == {"info"}, "it logs no warning or error")
    finally:
        status = server.stop()
    _expect(status == 0, "it stops cleanly on SIGTERM")


def check(tool: str, image: str) -> None:
    port, metrics_port = processes.free_port(), processes.free_port()
    with controlplane.ControlPlane() as plane:
        plane.install_crds("kuberay")
        manifests = _render(plane, port, metrics_port)
        webhooks.install(plane, port, manifests)
        pod = next(each for each in manifests if each["kind"] == "Deployment")["spec"]["template"]["spec"]
        container = _container(plane, image, pod)
        _check_contents(tool, container, pod["securityContext"])
        with containers.command(tool, container, pod["containers"][0]["args"]) as command:
            _check_serving(plane, command, metrics_port)


@click.command()
@click.argument("tool", type=click.Choice(containers.TOOLS))
@click.option("--tag", default=f"raypolicy:{project.version()}", show_default=True, help="The image's name.")
@click.option("--base", metavar="IMAGE", help="Build on this Python image instead of the Dockerfile's.")
def main(tool: str, tag: str, base: str | None) -> None:
    """Build the image, and check that it answers a real API server.

    It runs as the chart would run it: as its own user, on a read-only root, with the chart's arguments and
    its ServiceAccount's token. The container shares this machine's network, so this needs Linux, and with
    buildah it needs root.
    """
    if not shutil.which(tool):
        raise click.ClickException(f"{tool} is not on the PATH")
    # So that the control plane and the container are cleaned up on SIGTERM too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        programs.install("etcd", "kube-apiserver", "helm")
        containers.build(tool, tag, base)
        check(tool, tag)
    except (programs.Missing, subprocess.CalledProcessError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main(prog_name="scripts/image")
