"""What the registration adds to creating a cluster's pods, none of which should call the webhook."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench import connected, inputs, servers, tables
from testbed import calls, programs, webhooks
from testbed.api import Json
from testbed.controlplane import ControlPlane

_PODS = 100
_VOLCANO = "defaults: {scheduler: {name: volcano}}"
_POD_CAP = "match: {kind: Pod}, enforce: {spec: {activeDeadlineSeconds: {atMost: 3600}}}"
_SETUPS = {
    "A plain cluster": (),
    "A Volcano cluster": (_VOLCANO,),
    "A Volcano cluster, where other pods are under enforce": (_VOLCANO, _POD_CAP),
}


def run() -> None:
    programs.install("etcd", "kube-apiserver")
    with ControlPlane() as plane:
        for project in ("kuberay", "volcano"):
            plane.install_crds(project)
        header = ("Pods of", "No webhook", "raypolicy", "Ratio", "Calls")
        tables.show(f"{_PODS} pods through the API server", header, _rows(plane))


def _rows(plane: ControlPlane) -> Iterator[tuple[str, ...]]:
    for name, specs in _SETUPS.items():
        with servers.scratch() as directory, webhooks.Webhook(plane, _policies(directory, specs)) as webhook:
            webhook.register()
            cluster = plane.api.create(inputs.applied(inputs.cluster(1, 6, plane.namespace())))
            with calls.counted(plane) as made:
                rounds = [_round(plane, cluster) for _ in range(servers.ROUNDS // 2)]
        without, ours = (statistics.median(each) for each in zip(*rounds, strict=True))
        ratio = statistics.median(b / a for a, b in rounds)
        yield name, f"{without * 1e3:.0f} ms", f"{ours * 1e3:.0f} ms", f"{ratio:.2f}x", str(made.total())


def _policies(directory: Path, specs: tuple[str, ...]) -> Path:
    """Write the shipped policies and these."""
    for file in (programs.ROOT / "manifests" / "chart" / "policies").iterdir():
        shutil.copy(file, directory)
    for index, spec in enumerate(specs):
        head = f"apiVersion: raypolicy.io/v1\nkind: RayPolicy\nmetadata: {{name: p{index}}}\n"
        (directory / f"p{index}.yaml").write_text(f"{head}spec: {{{spec}}}\n")
    return directory


def _round(plane: ControlPlane, cluster: Json) -> tuple[float, float]:
    """Create the pods in a namespace that has not opted in and in one that has, in turns, and time each."""
    pods = [_worker(cluster, plane.namespace(opted_in=opted_in)) for opted_in in (False, True)]
    seconds = [0.0, 0.0]
    with connected.creator(plane, dry_run=False) as create:
        for pod in pods:
            create(pod)  # The first request opens the connection, and may compile the conditions.
        for turn in range(_PODS):
            for index in (0, 1) if turn % 2 else (1, 0):
                seconds[index] += create(pods[index])
    return seconds[0], seconds[1]


def _worker(cluster: Json, namespace: str) -> Json:
    """Make a pod of the size that KubeRay does, with the keys of the cluster's template."""
    name, template = cluster["metadata"]["name"], cluster["spec"]["workerGroupSpecs"][0]["template"]
    given, built = template.get("metadata", {}), inputs.pod()
    labels = {"ray.io/cluster": name, "ray.io/node-type": "worker"}
    built["metadata"] |= {
        "namespace": namespace,
        "labels": built["metadata"]["labels"] | given.get("labels", {}) | labels,
        "annotations": given.get("annotations", {}),
        "ownerReferences": inputs.owned_by(cluster),
    }
    built["spec"] |= {"schedulerName": template["spec"].get("schedulerName"), "tolerations": []}
    return built
