"""How long a small request waits while another team sends the heaviest objects that are admitted."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bench import inputs, load, servers, tables
from testbed.api import Json
from webhook.engine import limits

_VARIABLES = 16
"""In each container. They bring the object close to the 1.5 MiB that etcd stores."""


def run(seconds: float) -> None:
    header = ("The other team sends", "At a time", "Each takes", "A small request's p99")
    tables.show("A small request beside the heaviest objects", header, _rows(seconds))


def heaviest() -> Json:
    """As many groups, containers and different lists of containers as the limits allow."""
    cluster = inputs.cluster(limits.MOST_GROUPS, _VARIABLES, namespace="team-1")
    groups = cluster["spec"]["workerGroupSpecs"]
    different = limits.MOST_NAMED_CONTAINERS // 2 - 1
    for index, group in enumerate(groups[: limits.MOST_CONTAINERS - len(groups) - 1]):
        containers = group["template"]["spec"]["containers"]
        containers.append(containers[0] | {"name": f"sidecar-{index % different}"})
    return cluster


def _rows(seconds: float) -> Iterator[tuple[str, ...]]:
    small = inputs.review(inputs.applied(inputs.cluster()))
    with (
        servers.raypolicy(servers.POLICIES / "platform.yaml") as target,
        ProcessPoolExecutor(1) as other_team,
    ):
        yield "Nothing", "", "", f"{load.run([target], [small], seconds, connections=1).p99 * 1e3:.1f} ms"
        create = inputs.review(heaviest())
        update = inputs.review(heaviest(), servers.mutated(target, create))
        for name, review in (("Creates", create), ("Updates", update)):
            for connections in (1, 4):
                heavy = other_team.submit(load.run, [target], [review], seconds + 2, connections=connections)
                # The pause keeps the quick answers between two heavy ones from outnumbering the slow ones.
                waits = load.run([target], [small], seconds, connections=1, pause=0.02)
                each = 1e3 / heavy.result().per_core
                yield name, str(connections), f"{each:.0f} ms", f"{waits.p99 * 1e3:.0f} ms"
