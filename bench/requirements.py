"""raypolicy against OPA, judging clusters by the same requirements."""

import dataclasses
import json
from collections.abc import Iterator

from bench import inputs, servers, versus
from bench.load import Target
from testbed.api import Json
from webhook.documents import paths

_CONTAINER = ("template", "spec", "containers", 0)
_HEAD = ("spec", "headGroupSpec", *_CONTAINER)
_WORKERS = ("spec", "workerGroupSpecs", 0)
_BREACHES = {
    "an old Ray": ((*_HEAD, "image"), "rayproject/ray:2.40.0"),
    "no label": (("metadata", "labels"), {}),
    "a foreign image": ((*_WORKERS, *_CONTAINER, "image"), "other.example.org/ray:1"),
    "latest": ((*_WORKERS, *_CONTAINER, "image"), "rayproject/ray"),
    "too many CPUs": ((*_WORKERS, *_CONTAINER, "resources", "requests", "cpu"), "501"),
    "too many GPUs": ((*_WORKERS, *_CONTAINER, "resources", "limits", "nvidia.com/gpu"), "7"),
    "a GPU on the head": ((*_HEAD, "resources", "limits", "nvidia.com/gpu"), "1"),
}


def run(seconds: float) -> None:
    versus.show("Requirements, against OPA", list(_measure(seconds)))


def _measure(seconds: float) -> Iterator[versus.Row]:
    shapes = {
        "small cluster": inputs.cluster(),
        "8 placed GPU groups": inputs.gpu_cluster(),
        "50 groups": inputs.cluster(50, 17),
        "200 bare groups": inputs.cluster(200),
    }
    with (
        servers.raypolicy(servers.POLICIES / "require.yaml") as mutating,
        servers.opa(servers.POLICIES.parent / "require.rego", mutating) as theirs,
    ):
        ours = dataclasses.replace(mutating, path="/validate")
        for name, shape in shapes.items():
            cluster = paths.put(shape, paths.label("cost-center"), "4711")
            for breach, (path, value) in _BREACHES.items():
                if any(_allows(each, paths.put(cluster, path, value)) for each in (ours, theirs)):
                    raise SystemExit(f"raypolicy and OPA do not both refuse {breach} in: {name}")
            review = inputs.review(inputs.applied(cluster))
            (rate, p99), (their_rate, their_p99) = servers.compare(seconds, (ours, review), (theirs, review))
            yield f"{name} ({len(review) / 1000:.0f} KB)", rate, their_rate, p99, their_p99


def _allows(target: Target, cluster: Json) -> bool:
    return bool(json.loads(servers.post(target, inputs.review(cluster)))["response"]["allowed"])
