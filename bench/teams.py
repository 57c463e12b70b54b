"""A thousand teams' policies as resources: what they cost another team, a change, and memory."""

import json
import os
import statistics
import time
from collections.abc import Iterator

from bench import inputs, load, replicas, servers, tables
from testbed import crds, processes, programs, webhooks
from testbed.api import Json
from testbed.controlplane import ControlPlane

_TEAMS = 1000
_CHANGES = 20
_REGISTRATION_CHANGES = 5  # More than a burst of them would be slowed down on purpose.
_LOADS = "raypolicy_policy_resource_loads_total"
_POLICIES = servers.POLICIES / "common.yaml"


def run(seconds: float) -> None:
    programs.install("etcd", "kube-apiserver", "kubectl")
    with ControlPlane() as plane:
        _prepare(plane)
        port = processes.free_port()
        kubeconfig = webhooks.install(plane, port)
        flag, env = "--cert-secret=raypolicy-tls", {"POD_NAME": "first"}
        with webhooks.Webhook(plane, _POLICIES, flag, kubeconfig=kubeconfig, port=port, env=env) as first:
            first.wait_until_registered()
            started = load.cpu_seconds(first.pid)
            _create_policies(plane)
            rows = [
                ("CPU to check, load and mark them all", f"{load.cpu_seconds(first.pid) - started:.1f} s")
            ]
            # This one has a certificate that the load generator can check.
            with webhooks.Webhook(
                plane, _POLICIES, kubeconfig=kubeconfig, env={"POD_NAME": "second"}
            ) as second:
                rows.append(
                    ("CPU for a replica to start beside them", f"{load.cpu_seconds(second.pid):.1f} s")
                )
                rows += _changes(plane, first, second)
                rows += _registration_changes(plane)
                rows += _requests(second, seconds)
                rows.append(
                    ("Peak resident memory of the leader", f"{load.resident_mib(first.pid, 'VmHWM'):.0f} MiB")
                )
    tables.show(f"{_TEAMS:,} team policies, on two replicas", ("What", "Result"), rows)


def _prepare(plane: ControlPlane) -> None:
    for project in ("kuberay", "volcano"):
        plane.install_crds(project)
    # Without KAI's API, each request would have its scheduler left out, with a warning and an Event.
    plane.apply_crds([crds.stand_in("scheduling.run.ai", ["v2alpha2"], "PodGroup")])
    plane.kubectl("apply", "-f", webhooks.MANIFESTS / "chart/files/crds.yaml")


def _policy(team: int, cap: int = 8, name: str = "own") -> Json:
    gpus = {
        "select": {"role": "worker", "resources": ["nvidia.com/gpu"]},
        "template": {"spec": {"nodeSelector": {"pool": f"gpu-{team}"}}},
    }
    spec = {
        "defaults": {
            "metadata": {"labels": {"cost-center": f"c{team}"}},
            "spec": {"autoscalerOptions": {"idleTimeoutSeconds": 30 + team}},
            "groups": [gpus, {"rayContainer": {"env": [{"name": "BUCKET", "value": f"s3://team-{team}"}]}}],
        },
        "enforce": {"groups": [{"maxReplicas": {"atMost": cap}}]},
    }
    return inputs.team_policy(f"team-{team}", name, spec)


def _create_policies(plane: ControlPlane) -> None:
    """Every team but team-0 gets one."""
    replicas.in_parallel(plane.namespace, (f"team-{team}" for team in range(_TEAMS + 1)))
    replicas.in_parallel(plane.api.create, map(_policy, range(1, _TEAMS + 1)))

    def all_ready() -> bool:
        time.sleep(1)
        listed = plane.api.get("/apis/raypolicy.io/v1/namespacedraypolicies")["items"]
        return json.dumps([each.get("status") for each in listed]).count('"status": "True"') == _TEAMS

    processes.wait_for(all_ready, "every policy to be ready", timeout=600)


def _changes(
    plane: ControlPlane, leader: webhooks.Webhook, other: webhooks.Webhook
) -> Iterator[tuple[str, str]]:
    cpu = {each.pid: load.cpu_seconds(each.pid) for each in (leader, other)}
    loads = replicas.metric(other, _LOADS)
    times = [_time_to_ready(plane, _policy(1, cap)) for cap in range(9, 9 + _CHANGES)]
    yield "kubectl apply, then wait for Ready: median; worst", _median_and_worst(times)
    used = [(load.cpu_seconds(pid) - before) / _CHANGES * 1e3 for pid, before in cpu.items()]
    yield "CPU for one change: the leader; the other", f"{used[0]:.0f} ms; {used[1]:.0f} ms"
    yield "Policies compiled for one change", f"{(replicas.metric(other, _LOADS) - loads) / _CHANGES:g}"


def _registration_changes(plane: ControlPlane) -> Iterator[tuple[str, str]]:
    """Each of these policies is for a namespace of its own, so each changes the registration."""
    specs = {
        "a requirement": {"require": {"labels": ["owner"]}},
        "a Pod policy": {"match": {"kind": "Pod"}, "enforce": {"metadata": {"labels": {"seen": "yes"}}}},
    }
    for first, (what, spec) in enumerate(specs.items(), 2):
        policies = (
            _policy(team, name="more") | {"spec": spec}
            for team in range(first, first + 2 * _REGISTRATION_CHANGES, 2)
        )
        yield f"The same for {what}", _median_and_worst([_time_to_ready(plane, each) for each in policies])


def _time_to_ready(plane: ControlPlane, policy: Json) -> float:
    started = time.monotonic()
    plane.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=policy)
    metadata = policy["metadata"]
    plane.kubectl(
        "wait", "--for=condition=Ready", "-n", metadata["namespace"], f"nsraypol/{metadata['name']}"
    )
    return time.monotonic() - started


def _median_and_worst(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} s; {max(times):.2f} s"


def _requests(replica: webhooks.Webhook, seconds: float) -> Iterator[tuple[str, str]]:
    target = servers.target_of(replica)
    reviews = [
        inputs.review(inputs.applied(inputs.cluster(namespace=f"team-{n}"))) for n in range(_TEAMS + 1)
    ]
    load.run([target], reviews, 600, most=3 * _TEAMS)
    with ControlPlane() as other:
        _prepare(other)
        other.namespace("team-0")
        with webhooks.Webhook(other, _POLICIES) as alone:
            for each in (replica, alone):
                os.sched_setaffinity(each.pid, servers.CORES[:1])
            loads = ((target, reviews[0]), (servers.target_of(alone), reviews[0]))
            (crowded, _), (empty, _) = servers.compare(seconds, *loads)
    yield (
        "Another team's requests per core, against a cluster with no team policies",
        f"{crowded / empty:.2f}x",
    )
    yield (
        "Peak resident memory, once every team has sent requests",
        f"{load.resident_mib(replica.pid, 'VmHWM'):.0f} MiB",
    )
