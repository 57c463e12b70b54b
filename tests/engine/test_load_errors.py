"""A broken limit with no last good version denies what it would have matched."""

import json

from tests.builders import admit, cluster, engine, group, job, pod, policy, stored
from webhook.engine import Engine, Environment
from webhook.policy import definitions, last_good, loader

TYPO = "{match: {namespaces: [ml]}, enforce: {groups: [{maxReplica: 4}]}}"
POOL = policy("defaults: {groups: [{template: {spec: {nodeSelector: {pool: a}}}}]}", "pool")


def beside(*documents):
    files = loader.read({f"{index}.json": json.dumps(each).encode() for index, each in enumerate(documents)})
    return Engine(definitions.policy_set(last_good.in_force(files, []).definitions), Environment())


def test_it_denies_with_the_error_and_only_where_it_matches():
    using = beside(policy(TYPO, "cap"), POOL)
    for written in (cluster(), job()):
        assert admit(using, written).denial == (
            "policy cap: cannot enforce its limits: it does not load, and has no last good version: "
            "0.json:1: spec.enforce.groups[0].maxReplica: unknown field; did you mean maxReplicas?"
        )
    assert admit(using, pod()).denial is None
    assert stored(using, cluster(), namespace="vision") == stored(engine(POOL), cluster(), namespace="vision")


def test_a_running_cluster_can_be_applied_again_but_not_changed():
    running, using = stored(engine(POOL), cluster()), beside(policy(TYPO, "cap"), POOL)
    assert stored(using, cluster(), running) == running
    assert admit(using, cluster(group(change="maxReplicas: 9")), running).denial


def test_skipping_does_not_get_past_it_but_an_exception_does():
    skipping = cluster(metadata={"annotations": {"raypolicy.io/skip": "*"}})
    assert admit(beside(policy(TYPO, "cap")), skipping).denial
    lifted = policy("{policies: [cap], match: {namespaces: [ml]}, reason: why}") | {
        "kind": "RayPolicyException"
    }
    assert admit(beside(policy(TYPO, "cap"), lifted), cluster()).denial is None
