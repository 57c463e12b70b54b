"""A thousand teams' policies as resources: what they cost another team, a change, and memory."""

import json
import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import inputs, load, servers, tables
from bench.load import Target
from testbed import processes, programs, webhooks
from testbed.api import Json
from testbed.controlplane import ControlPlane

_TEAMS = 1000
_CHANGES = 20
_POLICIES = servers.POLICIES / "common.yaml"


def run(seconds: float) -> None:
    programs.install("etcd", "kube-apiserver", "kubectl")
    with ControlPlane() as plane:
        for project in ("kuberay", "volcano"):
            plane.install_crds(project)
        plane.kubectl("apply", "-f", webhooks.MANIFESTS / "chart/files/crds.yaml")
        port = processes.free_port()
        kubeconfig = webhooks.install(plane, port)

        def replica(name: str, port: int | None = None) -> webhooks.Webhook:
            flag, env = "--cert-secret=raypolicy-tls", {"POD_NAME": name}
            return webhooks.Webhook(plane, _POLICIES, flag, kubeconfig=kubeconfig, port=port, env=env)

        with replica("first", port) as first:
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
                rows += _requests(second, seconds)
                rows.append(
                    ("Peak resident memory of the leader", f"{load.resident_mib(first.pid, 'VmHWM'):.0f} MiB")
                )
    tables.show(f"{_TEAMS:,} team policies, on two replicas", ("What", "Result"), rows)


def _policy(team: int, cap: int = 8) -> Json:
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
    metadata = {"name": "own", "namespace": f"team-{team}"}
    return {
        "apiVersion": "raypolicy.io/v1",
        "kind": "NamespacedRayPolicy",
        "metadata": metadata,
        "spec": spec,
    }


def _create_policies(plane: ControlPlane) -> None:
    """Every team but team-0 gets one."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plane.namespace, (f"team-{team}" for team in range(_TEAMS + 1))))
        list(pool.map(plane.api.create, map(_policy, range(1, _TEAMS + 1))))

    def all_ready() -> bool:
        time.sleep(1)
        listed = plane.api.get("/apis/raypolicy.io/v1/namespacedraypolicies")["items"]
        return json.dumps([each.get("status") for each in listed]).count('"status": "True"') == _TEAMS

    processes.wait_for(all_ready, "every policy to be ready", timeout=600)


def _changes(plane: ControlPlane, *replicas: webhooks.Webhook) -> Iterator[tuple[str, str]]:
    cpu, loads, times = [load.cpu_seconds(each.pid) for each in replicas], _loads(replicas[1]), []
    for cap in range(9, 9 + _CHANGES):
        started = time.monotonic()
        plane.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=_policy(1, cap))
        plane.kubectl("wait", "--for=condition=Ready", "-n", "team-1", "nsraypol/own")
        times.append(time.monotonic() - started)
    yield (
        "kubectl apply, then wait for Ready: median; worst",
        f"{statistics.median(times):.2f} s; {max(times):.2f} s",
    )
    used = [
        (load.cpu_seconds(each.pid) - before) / _CHANGES * 1e3
        for each, before in zip(replicas, cpu, strict=True)
    ]
    yield "CPU for one change: the leader; the other", f"{used[0]:.0f} ms; {used[1]:.0f} ms"
    yield "Policies compiled for one change", f"{(_loads(replicas[1]) - loads) / _CHANGES:g}"


def _requests(replica: webhooks.Webhook, seconds: float) -> Iterator[tuple[str, str]]:
    target = Target(replica.port, "/mutate", replica.cert_dir / "ca.crt", replica.pid)
    reviews = [
        inputs.review(inputs.applied(inputs.cluster(namespace=f"team-{n}"))) for n in range(_TEAMS + 1)
    ]
    load.run([target], reviews, 600, most=3 * _TEAMS)
    with servers.raypolicy(_POLICIES) as alone:
        (crowded, _), (empty, _) = servers.compare(seconds, (target, reviews[0]), (alone, reviews[0]))
    yield "Another team's requests per core, against no team policies", f"{crowded / empty:.2f}x"
    yield (
        "Peak resident memory, once every team has sent requests",
        f"{load.resident_mib(replica.pid, 'VmHWM'):.0f} MiB",
    )


def _loads(replica: webhooks.Webhook) -> float:
    return float(re.findall(r"(?m)^raypolicy_policy_resource_loads_total (\S+)$", replica.metrics())[0])
