"""How long a small request waits while another team sends the heaviest objects that are admitted."""

import bisect
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bench import inputs, load, servers, tables
from testbed.api import Json
from webhook.engine import Engine, Environment, Request, limits
from webhook.policy import loader
from webhook.workloads.namespaces import Namespace

_POLICY = servers.POLICIES / "platform.yaml"
_VARIABLES = 20
"""With this many in each container, the most groups come close to the 1.5 MiB that etcd stores."""


def run(seconds: float) -> None:
    header = ("The other team sends", "At a time", "Each takes", "A small request's p99")
    tables.show("A small request beside the heaviest objects", header, _rows(seconds))


def _heaviest() -> Json:
    """Return the cluster with the most groups that the limits admit under the platform's policy."""
    engine, namespace = Engine(loader.load([_POLICY]), Environment()), Namespace("team-1")

    def is_denied(groups: int) -> bool:
        return bool(engine.decide(Request(_cluster(groups), namespace)).denial)

    return _cluster(bisect.bisect_left(range(1, limits.MOST_GROUPS + 1), True, key=is_denied))


def _cluster(groups: int) -> Json:
    cluster = inputs.cluster(groups, _VARIABLES * limits.MOST_GROUPS // max(groups, 50), namespace="team-1")
    for index, group in enumerate(cluster["spec"]["workerGroupSpecs"]):
        containers = group["template"]["spec"]["containers"]
        containers.append(containers[0] | {"name": f"sidecar-{index % (limits.MOST_LAYOUTS - 2)}"})
    return cluster


def _rows(seconds: float) -> Iterator[tuple[str, ...]]:
    small = inputs.review(inputs.applied(inputs.cluster()))
    with (
        servers.raypolicy(_POLICY) as target,
        ProcessPoolExecutor(1) as other_team,
    ):
        yield "Nothing", "", "", f"{load.run([target], [small], seconds, connections=1).p99 * 1e3:.1f} ms"
        heavy_cluster = _heaviest()
        create = inputs.review(heavy_cluster)
        update = inputs.review(heavy_cluster, servers.mutated(target, create))
        for name, review in (("Creates", create), ("Updates", update)):
            for connections in (1, 4):
                heavy = other_team.submit(load.run, [target], [review], seconds + 2, connections=connections)
                # The pause keeps the quick answers between two heavy ones from outnumbering the slow ones.
                waits = load.run([target], [small], seconds, connections=1, pause=0.02)
                each = 1e3 / heavy.result().per_core
                yield name, str(connections), f"{each:.0f} ms", f"{waits.p99 * 1e3:.0f} ms"
