"""The leader of a large fleet: what reports cost admission, and its memory with everything on."""

import contextlib
import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import inputs, load, replicas, servers, tables
from testbed import crds, processes, programs, webhooks
from testbed.api import Json
from testbed.controlplane import ControlPlane
from webhook.documents import patches
from webhook.engine import Engine, Environment, Request
from webhook.policy import loader
from webhook.workloads.namespaces import Namespace

_Row = tuple[str, str]

_CLUSTERS, _BUSY_NAMESPACES, _NAMESPACES, _TEAM_POLICIES = 1000, 30, 2000, 1000
_PLATFORM = servers.POLICIES / "platform.yaml"
_WRITES = "raypolicy_report_writes_total"
_ROUNDS = 6
_PATIENCE = 1800


def reports() -> None:
    with _fleet() as (plane, policies):
        title = f"Reports on {_CLUSTERS:,} clusters in {_BUSY_NAMESPACES} namespaces"
        tables.show(title, ("What", "Result"), _reporting(plane, policies))


def memory(requests: int) -> None:
    with _fleet() as (plane, policies):
        title = f"{_NAMESPACES:,} namespaces, {_CLUSTERS:,} clusters and {_TEAM_POLICIES:,} team policies"
        tables.show(title, ("What", "Result"), _memory(plane, policies, requests))


@contextlib.contextmanager
def _fleet() -> Iterator[tuple[ControlPlane, Path]]:
    """Store the clusters, each with its head pod, under the platform's policy. Then add to that policy."""
    programs.install("etcd", "kube-apiserver")
    engine = Engine(loader.load([_PLATFORM]), Environment())

    def create(index: int) -> None:
        namespace = Namespace(f"team-{index % _BUSY_NAMESPACES}")
        manifest = json.loads(
            json.dumps(inputs.cluster(2, 4, namespace.name)).replace(inputs.SERIAL, str(index))
        )
        manifest = inputs.applied(manifest)
        stored = plane.api.create(patches.apply(manifest, engine.decide(Request(manifest, namespace)).patch))
        plane.api.create(_head_pod(stored))

    with ControlPlane() as plane, servers.scratch() as policies:
        for project in ("kuberay", "openreports"):
            plane.install_crds(project)
        replicas.in_parallel(lambda index: plane.namespace(f"team-{index}"), range(_BUSY_NAMESPACES))
        replicas.in_parallel(create, range(_CLUSTERS))
        (policies / "platform.yaml").write_text(_PLATFORM.read_text())
        _roll_out(policies, 0)
        yield plane, policies


def _head_pod(cluster: Json) -> Json:
    name, template = cluster["metadata"]["name"], cluster["spec"]["headGroupSpec"]["template"]
    metadata = {
        "name": f"{name}-head",
        "namespace": cluster["metadata"]["namespace"],
        "labels": {"ray.io/cluster": name, "ray.io/group": "headgroup", "ray.io/is-ray-node": "yes"},
        "ownerReferences": inputs.owned_by(cluster),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def _roll_out(policies: Path, number: int) -> str:
    """Write a policy in Audit mode that has something to say about every cluster, and return its name."""
    spec = {"mode": "Audit", "enforce": {"groups": [{"maxReplicas": {"atMost": 4}}]}}
    spec |= {"warn": {"labels": ["owner"]}, "require": {"totals": {"cpu": 16}}}
    name = f"cap-{number}"
    (policies / "cap.json").write_text(json.dumps(inputs.policy(name, spec)))
    return name


def _has_reported(webhook: webhooks.Webhook, policy: str) -> bool:
    counted = f'raypolicy_policy_objects{{policy="{policy}",result="audit"}} {_CLUSTERS}.0'
    metrics = webhook.metrics()
    return counted in metrics and "\nraypolicy_reports_pending 0" in metrics


def _wait(probe: Callable[[], bool], what: str) -> None:
    """Poll slowly, since each scrape is work for the process that is being measured."""

    def slowly() -> bool:
        time.sleep(2)
        return probe()

    processes.wait_for(slowly, what, _PATIENCE)


def _wait_for_reports(webhook: webhooks.Webhook, policy: str) -> None:
    _wait(lambda: _has_reported(webhook, policy), f"the reports on {policy}")


def _reviews(namespaces: int) -> list[bytes]:
    return [inputs.review(inputs.applied(inputs.cluster(namespace=f"team-{n}"))) for n in range(namespaces)]


def _reporting(plane: ControlPlane, policies: Path) -> Iterator[_Row]:
    reviews = _reviews(_BUSY_NAMESPACES)
    plane.api.create(replicas.HELD_LEASE)
    with webhooks.Webhook(plane, policies) as webhook:
        target = servers.target_of(webhook)
        load.run([target], reviews, 3)
        quiet = statistics.median(load.run([target], reviews, 4).p99 for _ in range(5))
        plane.api.delete(replicas.HELD_LEASE)
        _wait(lambda: replicas.metric(webhook, "raypolicy_reports_pending") > 0, "the first scan")
        during = [load.run([target], reviews, 4).p99 for _ in range(15)]
        if _has_reported(webhook, "cap-0"):
            raise SystemExit("the reports were done before the load was, so its p99 says nothing")
        busy = statistics.median(during)
        yield "p99 at full load, before it leads", f"{quiet * 1e3:.1f} ms"
        yield "p99 at full load, while it reports", f"{busy * 1e3:.1f} ms ({busy / quiet:.2f}x)"
        yield "Reports written in that minute", f"{replicas.metric(webhook, _WRITES):.0f}"
        _wait_for_reports(webhook, "cap-0")

        started, used = time.monotonic(), load.cpu_seconds(webhook.pid)
        policy = _roll_out(policies, 1)
        _wait_for_reports(webhook, policy)
        used = load.cpu_seconds(webhook.pid) - used
        yield (
            "Time to report on a new policy, idle",
            f"{time.monotonic() - started:.0f} s, {used:.1f} s of CPU",
        )

        written = replicas.metric(webhook, _WRITES)
        replicas.in_parallel(
            lambda n: plane.namespace(f"team-{n}", annotations={"note": "x"}), range(_BUSY_NAMESPACES)
        )
        _wait_for_reports(webhook, policy)
        writes = replicas.metric(webhook, _WRITES) - written
        yield "Writes when every namespace is scanned again", f"{writes:.0f}"
        yield "Peak resident memory", f"{load.resident_mib(webhook.pid, 'VmHWM'):.0f} MiB"


def _team_policy(index: int) -> Json:
    entry = {"select": {"role": "worker"}, "template": {"spec": {"nodeSelector": {"pool": f"pool-{index}"}}}}
    spec = {"defaults": {"groups": [entry]}, "enforce": {"groups": [{"maxReplicas": {"atMost": 32}}]}}
    return inputs.team_policy(f"team-{index}", "own", spec)


def _memory(plane: ControlPlane, policies: Path, requests: int) -> Iterator[_Row]:
    plane.install_crds("volcano")
    plane.apply_crds(crds.read(webhooks.MANIFESTS / "chart/files/crds.yaml"))
    plane.api.create(inputs.volcano_queue("shared"))
    replicas.in_parallel(lambda index: plane.namespace(f"team-{index}"), range(_BUSY_NAMESPACES, _NAMESPACES))
    replicas.in_parallel(plane.api.create, map(_team_policy, range(_TEAM_POLICIES)))
    reviews = _reviews(_NAMESPACES)

    def all_counted() -> bool:
        listed = plane.api.get("/apis/raypolicy.io/v1/namespacedraypolicies")["items"]
        return all("objects" in each.get("status", {}) for each in listed)

    with webhooks.Webhook(plane, policies) as webhook:
        yield "Resident memory, ready", f"{load.resident_mib(webhook.pid):.0f} MiB"
        _wait_for_reports(webhook, "cap-0")
        _wait(
            lambda: replicas.metric(webhook, "raypolicy_podgroup_writes_total") >= _CLUSTERS, "the PodGroups"
        )
        _wait(all_counted, "the policies' status")
        yield "With every report, status and PodGroup written", f"{load.resident_mib(webhook.pid):.0f} MiB"
        sent = 0
        for number in range(1, _ROUNDS + 1):
            sent += load.run(
                [servers.target_of(webhook)], reviews, _PATIENCE, most=requests // _ROUNDS
            ).requests
            policy = _roll_out(policies, number)
            _wait_for_reports(webhook, policy)
            what = f"After {sent:,} requests, and {number} rewrites of every report"
            yield what, f"{load.resident_mib(webhook.pid):.0f} MiB"
        yield "Peak resident memory", f"{load.resident_mib(webhook.pid, 'VmHWM'):.0f} MiB"
