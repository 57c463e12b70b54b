"""How the cost of a request grows: with updates, with policies, with groups, and over replicas."""

import contextlib
import copy
import json
from collections.abc import Iterator

from bench import inputs, servers, tables
from webhook.schedulers import registry

_Row = tuple[str, ...]


def run(seconds: float) -> None:
    header = ("Policy", "Cluster", "CREATE", "Re-apply", "Edit")
    tables.show("An UPDATE against a CREATE", header, _updates(seconds))
    tables.show("Policies that do not match", ("3 policies", "1,000 policies", "Cost"), _policies(seconds))
    tables.show("500 groups against 50", ("Scheduler", "50 groups", "500 groups", "Cost"), _groups(seconds))
    tables.show("Replicas", ("Replicas", "Requests per second", "Per core"), _replicas(seconds))


def _updates(seconds: float) -> Iterator[_Row]:
    for policy in ("common", "platform"):
        with servers.raypolicy(servers.POLICIES / f"{policy}.yaml") as server:
            for name, document in (("small", inputs.cluster()), ("50 groups", inputs.cluster(50, 17))):
                create = inputs.review(inputs.applied(document))
                stored = servers.mutated(server, create)
                reapplied, edited = copy.deepcopy(stored), copy.deepcopy(stored)
                reapplied["spec"]["workerGroupSpecs"] = document["spec"]["workerGroupSpecs"]
                edited["spec"]["workerGroupSpecs"][0]["maxReplicas"] += 1
                bodies = (create, inputs.review(reapplied, stored), inputs.review(edited, stored))
                created, *updates = (
                    rate for rate, _ in servers.compare(seconds, *((server, b) for b in bodies))
                )
                yield (policy, name, f"{created:,.0f}/s", *(f"{created / rate:.2f}x" for rate in updates))


def _policies(seconds: float) -> Iterator[_Row]:
    document = inputs.cluster()
    document["metadata"]["labels"] = {"team": "t0"}
    review = inputs.review(inputs.applied(document))
    with servers.scratch() as directory, contextlib.ExitStack() as stack:
        namespace = inputs.namespace("team-0", {"team": "t0"})
        (directory / "namespaces.json").write_text(json.dumps(namespace))
        targets = []
        for count in (3, 1000):
            (policies := directory / f"{count}.yaml").write_text(inputs.team_policies(count))
            targets.append(
                stack.enter_context(servers.raypolicy(policies, f"--namespaces={directory}/namespaces.json"))
            )
        few, many = (servers.mutated(target, review) for target in targets)
        if few != many or len(few["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"]) != 3:
            raise SystemExit("the same three policies should match in both sets")
        (a, _), (b, _) = servers.compare(seconds, *((target, review) for target in targets))
        yield f"{a:,.0f}/s", f"{b:,.0f}/s", f"{a / b:.2f}x"


def _groups(seconds: float) -> Iterator[_Row]:
    reviews = [inputs.review(inputs.applied(inputs.cluster(count, 17))) for count in (50, 500)]
    for name in registry.NAMES:
        block = {"name": name} | ({"schedulerName": "own"} if name == "custom" else {})
        policy = inputs.policy(name, {"defaults": {"scheduler": block}})
        with servers.scratch() as directory:
            (directory / "p.json").write_text(json.dumps(policy))
            with servers.raypolicy(directory) as server:
                (a, _), (b, _) = servers.compare(seconds, *((server, review) for review in reviews))
        yield name, f"{a:,.0f}/s", f"{b:,.0f}/s", f"{a / b:.1f}x"


def _replicas(seconds: float) -> Iterator[_Row]:
    """One replica to a core. The last shares its core with the load generator."""
    review = inputs.review(inputs.applied(inputs.cluster(50, 17)))
    with contextlib.ExitStack() as stack:
        policies = servers.POLICIES / "common.yaml"
        targets = [stack.enter_context(servers.raypolicy(policies, core=core)) for core in servers.CORES[:4]]
        loads = [(targets[: index + 1], review) for index in range(len(targets))]
        for count, result in enumerate(servers.in_turns(seconds, *loads), 1):
            yield str(count), f"{result.requests / result.seconds:,.0f}", f"{result.per_core:,.0f}"
