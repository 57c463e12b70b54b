"""Beside a real API server: the time added to a create, the reconciler under load, and memory."""

import contextlib
import http.client
import json
import ssl
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import yaml

from bench import canned, inputs, load, replicas, servers, tables
from bench.load import Target
from testbed import api, processes, programs, webhooks
from testbed.api import Json
from testbed.controlplane import ControlPlane

_NAMESPACES, _CLUSTERS = 2000, 1000
_LONGER = 4  # Creates are slow and vary widely, so they need more time than the other loads.
_WRITES = "raypolicy_podgroup_writes_total"
_Row = tuple[str, ...]


def run(seconds: float, requests: int) -> None:
    programs.install("etcd", "kube-apiserver")
    with ControlPlane() as plane:
        for project in ("kuberay", "volcano"):
            plane.install_crds(project)
        header = ("Cluster", "No webhook", "Canned patch", "raypolicy", "Ratio", "Ratio of time added")
        tables.show("A create through the API server", header, _creates(plane, seconds * _LONGER))
        tables.show(
            f"{_NAMESPACES:,} namespaces and {_CLUSTERS:,} clusters",
            ("What", "Result"),
            _crowded(plane, requests),
        )


@contextlib.contextmanager
def creator(plane: ControlPlane, *, dry_run: bool = True) -> Iterator[Callable[[Json], float]]:
    """Give a function that times one create, on a connection that stays open."""
    config = yaml.safe_load(plane.kubeconfig.read_text())
    tls = ssl.create_default_context(cafile=config["clusters"][0]["cluster"]["certificate-authority"])
    headers = {
        "Authorization": f"Bearer {config['users'][0]['user']['token']}",
        "Content-Type": "application/json",
    }
    link = http.client.HTTPSConnection(plane.url.removeprefix("https://"), context=tls, timeout=60)

    def create(document: Json) -> float:
        body, started = json.dumps(document).encode(), time.perf_counter()
        link.request("POST", api.collection_of(document) + ("?dryRun=All" if dry_run else ""), body, headers)
        answer = link.getresponse()
        text, elapsed = answer.read(), time.perf_counter() - started
        if answer.status != 201:
            raise SystemExit(f"a create failed: {text[:500]!r}")
        return elapsed

    with contextlib.closing(link):
        yield create


def _creates(plane: ControlPlane, seconds: float) -> Iterator[_Row]:
    plane.namespace("team-0")
    plane.namespace("plain", opted_in=False)
    with servers.raypolicy(servers.POLICIES / "common.yaml") as ours, creator(plane) as create:
        for name, document in (("small", inputs.cluster()), ("50 groups", inputs.cluster(50, 17))):
            plain = document | {"metadata": document["metadata"] | {"namespace": "plain"}}
            with _canned(ours, inputs.review(document)) as idle:
                times: dict[int, list[float]] = {0: [], idle.port: [], ours.port: []}
                for port in [*times] * servers.ROUNDS:
                    if port:
                        webhooks.register(plane, port, ours.ca_file)
                        create(document)  # The API server compiles the match conditions on first use.
                    deadline = time.monotonic() + seconds / servers.ROUNDS
                    while time.monotonic() < deadline:
                        times[port].append(create(document if port else plain))
            none, floor, real = (statistics.median(each) * 1e3 for each in times.values())
            ratios = (f"{real / floor:.2f}x", f"{(real - none) / (floor - none):.2f}x")
            yield (name, *(f"{each:.2f} ms" for each in (none, floor, real)), *ratios)
    webhooks.unregister(plane)


@contextlib.contextmanager
def _canned(ours: Target, review: bytes) -> Iterator[Target]:
    response = json.loads(servers.post(ours, review))
    response["response"]["uid"] = canned.UID
    certs, port = ours.ca_file.parent, processes.free_port()
    (stored := certs.parent / "response.json").write_text(json.dumps(response, separators=(",", ":")))
    command = [sys.executable, "-m", "bench.canned", str(port), str(certs), str(stored)]
    process = processes.Process(command, certs.parent / "canned.log")
    with servers.running(process, port, "/mutate", ours.ca_file, servers.CORES[0]) as target:
        yield target


def _crowded(plane: ControlPlane, requests: int) -> Iterator[_Row]:
    policies = servers.POLICIES / "platform.yaml"
    queues = [f"t{index}" for index in range(30)]
    labels = {f"team-{index}": {"team": queues[index % len(queues)]} for index in range(_NAMESPACES)}
    reviews = [inputs.review(inputs.applied(inputs.cluster(namespace=name))) for name in labels]
    replicas.in_parallel(lambda name: plane.namespace(name, labels=labels[name]), labels)
    for queue in queues:
        plane.api.create(inputs.volcano_queue(queue))
    namespaces = plane.directory / "namespaces.yaml"
    namespaces.write_text("\n---\n".join(json.dumps(inputs.namespace(*each)) for each in labels.items()))
    with servers.raypolicy(policies, f"--namespaces={namespaces}") as offline:
        # They are stored with policy applied, but nothing has made their PodGroups yet.
        documents = [servers.mutated(offline, review) for review in reviews[:_CLUSTERS]]
    replicas.in_parallel(plane.api.create, documents)

    webhook = webhooks.Webhook(plane, policies)
    plane.api.create(replicas.HELD_LEASE)
    with webhook:
        target = servers.target_of(webhook)
        load.run([target], reviews, 3)
        quiet = load.run([target], reviews, 5).p99
        plane.api.delete(replicas.HELD_LEASE)
        during, started = [], time.monotonic()
        while (made := replicas.metric(webhook, _WRITES)) < _CLUSTERS:
            p99 = load.run([target], reviews, 2).p99
            during += [p99] if replicas.metric(webhook, _WRITES) > made else []
            if time.monotonic() > started + 600:
                raise SystemExit("the PodGroups were not all made within 10 minutes")
        yield "p99 at full load, before reconciling", f"{quiet * 1e3:.1f} ms"
        busy = statistics.median(during)
        yield (
            f"p99 at full load, while {_CLUSTERS:,} PodGroups are made",
            f"{busy * 1e3:.1f} ms ({busy / quiet:.2f}x)",
        )
        yield "Time to make them, at full load", f"{time.monotonic() - started:.0f} s"

        made, first = replicas.metric(webhook, _WRITES), load.resident_mib(webhook.pid)
        mixed = [*reviews, *(inputs.review(inputs.applied(inputs.pod())) for _ in reviews)]
        result = load.run([target], mixed, 1800, most=requests)
        yield "Resident memory, settled", f"{first:.0f} MiB"
        yield (
            f"Resident memory after {result.requests:,} more requests",
            f"{load.resident_mib(webhook.pid):.0f} MiB",
        )
        yield "Peak resident memory", f"{load.resident_mib(webhook.pid, 'VmHWM'):.0f} MiB"
        writes = replicas.metric(webhook, _WRITES) - made
        yield f"PodGroup writes in those {result.seconds:.0f} s", f"{writes:.0f}"
