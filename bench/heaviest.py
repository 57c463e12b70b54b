"""What the costliest objects cost a replica, under the shipped policies and every recipe at once."""

import bisect
import copy
import json
import shutil
from collections.abc import Callable, Iterator

from bench import inputs, load, servers, tables
from bench.load import Target
from testbed import programs
from testbed.api import Json
from webhook import records
from webhook.documents import paths
from webhook.engine import limits

# These bring the namespace under the recipes that select by label.
_LABELS = {
    "team": "t",
    "cost-center": "1",
    "capacity": "spot",
    "pod-security.kubernetes.io/enforce": "restricted",
}
_LONG = 60_000
"""A list of this many items brings an object close to the 1.5 MiB that etcd stores."""


def _groups(count: int, containers: int, *, own_names: bool = False) -> Json:
    """Each group differs from all others in what the record has to say of it."""
    cluster = inputs.cluster(count)
    for index, group in enumerate(cluster["spec"]["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        limited = {"limits": {"cpu": "1", "memory": "2Gi", "nvidia.com/gpu": "1"}}
        pod["containers"] = [
            {
                "name": f"c{index * own_names}-{at}",
                "image": f"rayproject/ray:2.56.0-{index}-{at}",
                "resources": limited,
            }
            for at in range(containers)
        ]
        group |= {"maxReplicas": index + 1, "labels": {"kubernetes.io/arch": f"a{index}"}}
    return cluster


def _one_group_with(pod: Json, container: Json) -> Json:
    cluster = _groups(1, 1)
    spec = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    spec["containers"][0] |= container
    spec |= pod
    return cluster


def run() -> None:
    with servers.scratch() as directory:
        namespace = inputs.namespace("team-0", _LABELS)
        (directory / "namespace.json").write_text(json.dumps(namespace))
        for folder in ("policies", "examples/*"):
            for source in programs.ROOT.glob(f"{folder}/"):
                shutil.copytree(source, directory / "all" / source.name)
        with servers.raypolicy(directory / "all", f"--namespaces={directory}/namespace.json") as server:
            header = ("Cluster", "Create", "Re-apply", "Restore", "Refresh", "Edit of every group")
            tables.show("Processor time under all recipes", header, _rows(server))


def _rows(server: Target) -> Iterator[tuple[str, ...]]:
    def largest(make: Callable[[int], Json], most: int) -> tuple[int, Json]:
        """Return the largest size that is admitted, and the cluster of that size."""
        size = bisect.bisect_left(
            range(1, most + 1), True, key=lambda n: not _ask(server, make(n), tries=1)[1]
        )
        return size, make(size)

    count, distinct = largest(lambda n: _groups(n, 2), limits.MOST_GROUPS)
    layouts, named = largest(lambda n: _groups(n, 2, own_names=True), limits.MOST_GROUPS)
    containers, wide = largest(lambda n: _groups(7, n), limits.MOST_CONTAINERS_IN_A_POD)
    mounts = [{"name": f"v{at}", "mountPath": f"/{at}"} for at in range(_LONG // 4)]
    volumes = [{"name": each["name"], "emptyDir": {}} for each in mounts]
    clusters = {
        f"{count} different groups": distinct,
        f"{layouts} groups with sidecars of their own": named,
        f"7 groups of {containers} containers": wide,
        f"{_LONG:,} variables": _one_group_with({}, {"env": [{"name": f"E{at}"} for at in range(_LONG)]}),
        f"{len(mounts):,} mounts": _one_group_with({"volumes": volumes}, {"volumeMounts": mounts}),
        f"{_LONG:,} tolerations": _one_group_with(
            {"tolerations": [{"key": f"k{at}"} for at in range(_LONG)]}, {}
        ),
    }
    for name, cluster in clusters.items():
        seconds, allowed = _ask(server, cluster)
        costs = [(seconds, allowed), *(_later_steps(server, cluster) if allowed else ())]
        cells = [f"{seconds * 1e3:.0f} ms" + ("" if allowed else ", denied") for seconds, allowed in costs]
        yield name, *cells, *[""] * (5 - len(cells))


def _later_steps(server: Target, manifest: Json) -> Iterator[tuple[float, bool]]:
    stored = servers.mutated(server, inputs.review(manifest))
    edited = copy.deepcopy(stored)
    for group in edited["spec"]["workerGroupSpecs"]:
        group["labels"]["kubernetes.io/arch"] = "other"
        group["template"]["spec"]["containers"].reverse()
    yield _ask(server, manifest, stored)
    yield _ask(server, stored)
    yield _ask(server, paths.put(stored, paths.annotation(records.REFRESH), "now"), stored)
    yield _ask(server, edited, stored)


def _ask(server: Target, document: Json, old: Json | None = None, tries: int = 5) -> tuple[float, bool]:
    """Return the server's least processor time for a review, and whether it was allowed."""
    review, times = inputs.review(document, old), []
    for _ in range(tries):
        before = load.cpu_seconds(server.pid)
        allowed = json.loads(servers.post(server, review))["response"]["allowed"]
        times.append(load.cpu_seconds(server.pid) - before)
    return min(times), allowed
