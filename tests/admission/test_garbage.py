"""A request leaves no reference cycle. One would keep the whole review in memory until a collection.

In the compiled build, a function that is defined inside another can be such a cycle.
"""

import gc

import pytest

from bench import inputs
from testbed import programs
from webhook.admission import handler, reviews
from webhook.documents import patches, paths
from webhook.engine import Engine, Environment, Request
from webhook.policy import loader
from webhook.workloads.namespaces import Namespace

NAMESPACE = Namespace("team-0", {"team": "t"})
POLICIES = {
    "platform": [programs.ROOT / "bench/policies/platform.yaml"],
    "require": [programs.ROOT / "bench/policies/require.yaml"],
    "recipes": [programs.ROOT / "policies", *programs.ROOT.glob("examples/*/")],
}


@pytest.mark.parametrize("validating", [False, True], ids=["mutate", "validate"])
@pytest.mark.parametrize("policies", POLICIES)
def test_a_request_leaves_nothing_for_the_garbage_collector(policies, validating):
    engine = Engine(loader.load(POLICIES[policies]), Environment())
    manifest = paths.put(inputs.cluster(5, 20), paths.label("cost-center"), "1")
    live = patches.apply(manifest, engine.decide(Request(manifest, NAMESPACE)).patch)
    edited = paths.put(live, paths.label("other"), "label")
    requests = [(manifest,), (manifest, live), (edited, live), (live,), (inputs.pod(),)]

    def garbage(body):
        gc.collect()
        handler.answer(engine, reviews.parse(body), NAMESPACE, validating=validating)
        return gc.collect()

    bodies = [inputs.review(*each) for each in requests]
    assert [min(garbage(body), garbage(body)) for body in bodies] == [0] * len(bodies)
