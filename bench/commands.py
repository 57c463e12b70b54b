"""The command line, from a cold start: on files, and on a fleet in a real API server."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench import inputs, replicas, servers, tables
from testbed import programs, webhooks
from testbed.controlplane import ControlPlane
from webhook.workloads import clusters, pod_builder

_NAMESPACES, _CLUSTERS = 30, 1000
_HEADER = ("Command", "Input", "Time", "CPU time")

# Every cluster of the fleet is older than this, and breaks it.
_CAP = """
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata: {name: cap}
spec:
  enforce:
    groups: [{maxReplicas: {atMost: 4}, template: {spec: {nodeSelector: {pool: shared}}}}]
"""


@dataclass(frozen=True)
class _Cost:
    seconds: float
    cpu_seconds: float

    def cells(self) -> tuple[str, str]:
        return f"{self.seconds:.2f} s", f"{self.cpu_seconds:.2f} s"


def run() -> None:
    tables.show("The command line, on files", _HEADER, _on_files())
    programs.install("etcd", "kube-apiserver", "kubectl")
    with ControlPlane() as plane:
        title = f"The command line, on {_CLUSTERS:,} clusters of two pods in {_NAMESPACES} namespaces"
        tables.show(title, _HEADER, _on_a_fleet(plane))


def _cost(*arguments: str | Path, runs: int = 1, expect: str = "") -> _Cost:
    """Run a command, which must succeed and print `expect`. Of several runs, the median one counts."""
    costs = []
    for _ in range(runs):
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            command = [sys.executable, "-m", "webhook", *arguments]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - started, status
            output.seek(0)
            if expect not in (text := output.read()) or status:
                raise SystemExit(f"raypolicy {arguments[0]} went wrong: {text[-1000:]}")
        costs.append(_Cost(seconds, usage.ru_utime + usage.ru_stime))
    return sorted(costs, key=lambda each: each.seconds)[runs // 2]


def _on_files() -> Iterator[tuple[str, ...]]:
    policies = servers.POLICIES / "platform.yaml"
    one = yaml.safe_dump(inputs.cluster(2, 2))
    with servers.scratch() as directory:
        file = directory / "input.yaml"
        file.write_text(one)
        for name, which in (("shipped", programs.ROOT / "policies"), ("platform", policies)):
            cost = _cost("apply", f"--policies={which}", file, runs=5)
            yield "`apply`", f"1 cluster, {name} policies", *cost.cells()
        for command, *flags in (["apply"], ["audit", "-A", "--fail-on=never"]):
            for count in (500, 5000):
                file.write_text(
                    "---\n".join(one.replace(inputs.SERIAL, str(index)) for index in range(count))
                )
                cost = _cost(command, f"--policies={policies}", *flags, file)
                yield f"`{command}`", f"{count:,} clusters", *cost.cells()
        for count in (100, 1000):
            file.write_text(inputs.team_policies(count))
            yield "`validate`", f"{count:,} policies", *_cost("validate", file).cells()


def _on_a_fleet(plane: ControlPlane) -> Iterator[tuple[str, ...]]:
    plane.install_crds("kuberay")
    for index in range(_NAMESPACES):
        plane.namespace(f"team-{index}")
    replicas.in_parallel(lambda index: _create_cluster(plane, index), range(_CLUSTERS))
    with servers.scratch() as directory:
        (directory / "cap.yaml").write_text(_CAP)
        plane.kubectl("create", "configmap", "raypolicy-policies", f"--from-file={directory}")
        access = (f"--kubeconfig={plane.kubeconfig}", "--system-namespace=default")
        everything = f"{_CLUSTERS:,} clusters"
        with webhooks.Webhook(plane, directory) as webhook:
            webhook.register()
            for command, what, expect in (
                ("status -A", everything, "was answered"),
                ("audit --live -A --fail-on=never", f"{everything} that violate", f"{_CLUSTERS:,} violating"),
                ("refresh -A --dry-run", everything, f"{_CLUSTERS:,} to refresh"),
                ("refresh -A --yes", everything, f"Refreshed {everything}"),
                ("audit --live -A --fail-on=never", f"{everything} whose pods lag", f"{_CLUSTERS:,} lagging"),
                ("explain -n team-0 raycluster/train-0", "1 cluster", "enforced by cap"),
                ("export -n team-0 raycluster/train-0", "1 cluster", "pool: shared"),
            ):
                cost = _cost(*command.split(), *access, expect=expect)
                yield f"`{command.removesuffix(' --fail-on=never')}`", what, *cost.cells()


def _create_cluster(plane: ControlPlane, index: int) -> None:
    """Store a cluster, and a pod for each of its groups as KubeRay would."""
    manifest = inputs.cluster(1, 10, f"team-{index % _NAMESPACES}")
    manifest["metadata"]["name"] = name = f"train-{index}"
    owners = inputs.owned_by(plane.api.create(manifest))
    for group_name, group in clusters.groups(manifest["spec"]):
        metadata = manifest["metadata"] | {"name": f"{name}-{group_name}", "ownerReferences": owners}
        metadata["labels"] = {"ray.io/cluster": name, "ray.io/group": group_name}
        spec = pod_builder.group_pod(manifest, group, is_head=group_name == clusters.HEAD_NAME)
        plane.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
