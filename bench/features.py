"""What each feature adds to a request through HTTPS, beside a request that no policy concerns."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator

from bench import inputs, servers, tables
from bench.load import Target
from testbed.api import Json


def _start_parameter(value: object) -> Json:
    return {"defaults": {"groups": [{"rayStartParams": {"object-store-memory": value}}]}}


_PLAIN = _start_parameter("100000000")
_CAP = {"enforce": {"groups": [{"maxReplicas": {"atMost": 4}}]}}
_EXCEPTION = {"policies": ["p"], "match": {"namespaces": ["team-0"]}, "reason": "Launch"}

# Each has its path, its documents, and whether its answer has a patch.
_FEATURES: dict[str, tuple[str, list[Json], bool]] = {
    "No policy matches": (
        "/mutate",
        [inputs.policy("p", _PLAIN | {"match": {"namespaces": ["other"]}})],
        False,
    ),
    "A default on each group": ("/mutate", [inputs.policy("p", _PLAIN)], True),
    "The same in a team's policy": (
        "/mutate",
        [inputs.team_policy("team-0", "p", _PLAIN)],
        True,
    ),
    "The same, computed by CEL": (
        "/mutate",
        [inputs.policy("p", _start_parameter({"cel": "string(int(group.resources.memory * 0.3))"}))],
        True,
    ),
    "A cap that overrides each group": ("/mutate", [inputs.policy("p", _CAP)], True),
    "That cap, lifted by an exception": (
        "/mutate",
        [inputs.policy("p", _CAP), inputs.policy("p", _EXCEPTION, "RayPolicyException")],
        False,
    ),
    "`totals`": ("/validate", [inputs.policy("p", {"require": {"totals": {"cpu": 100_000}}})], False),
}


def run(seconds: float) -> None:
    shapes = {
        "Small": inputs.cluster(),
        "8 GPU groups": inputs.gpu_cluster(),
        "120 groups": inputs.cluster(120, 5),
    }
    reviews = [inputs.review(inputs.applied(shape)) for shape in shapes.values()]
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(_serving(name, reviews[0])) for name in _FEATURES]
        columns = [servers.compare(seconds, *((target, review) for target in targets)) for review in reviews]
    rows = (
        (name, *(f"{1e6 / column[index][0]:,.0f} µs" for column in columns))
        for index, name in enumerate(_FEATURES)
    )
    tables.show("Processor time for a request", ("Policy", *shapes), rows)


@contextlib.contextmanager
def _serving(name: str, review: bytes) -> Iterator[Target]:
    path, documents, patches = _FEATURES[name]
    with servers.scratch() as directory:
        (directory / "p.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
        with servers.raypolicy(directory) as server:
            target = dataclasses.replace(server, path=path)
            if (b'"patch"' in servers.post(target, review)) != patches:
                raise SystemExit(f"the policy does not do what its row says: {name}")
            yield target
