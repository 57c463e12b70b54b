"""A team's policy changes nothing outside its namespace, and loosens nothing inside it."""

import json

import pytest

from tests.builders import (
    admit,
    cluster,
    container,
    engine,
    group,
    pod_spec,
    policy,
    ray,
    stored,
    team_policy,
    worker,
)
from webhook.engine import Engine, Environment, Request
from webhook.policy import definitions, loader
from webhook.workloads.namespaces import Namespace


def both(platform, team, **more):
    return engine(policy(platform, **more), team_policy(team, priority=1000))


def in_groups(section, fields):
    return f"{section}: {{groups: [{{{fields}}}]}}"


@pytest.mark.parametrize(
    ("platform", "team", "written", "expected"),
    [
        (("enforce", 1), ("enforce", 2), 3, 1),
        (("defaults", 1), ("enforce", 2), 3, 2),
        (("defaults", 1), ("defaults", 2), 3, 3),
        (("defaults", 1), ("defaults", 2), None, 2),
        (("enforce", "{atMost: 16}"), ("enforce", "{atMost: 8}"), 50, 8),
        (("enforce", "{atMost: 16}"), ("enforce", "{atMost: 100}"), 50, 16),
        (("enforce", "{atMost: 16}"), ("enforce", "{atLeast: 100}"), 5, 16),
        (("enforce", "{atMost: 16}"), ("enforce", 100), 5, 16),
        (("enforce", "{atMost: 16}"), ("defaults", 100), None, 16),
        (("enforce", "{atLeast: 4}"), ("enforce", "{atMost: 2}"), 5, 4),
        (("enforce", 9), ("enforce", "{atMost: 2}"), 5, 9),
    ],
)
def test_the_order(platform, team, written, expected):
    using = both(*(in_groups(section, f"maxReplicas: {value}") for section, value in (platform, team)))
    assert worker(stored(using, cluster(group(change={"maxReplicas": written}))))["maxReplicas"] == expected


def test_an_unskippable_default_stays_above_the_teams_and_the_platform_keeps_its_own_order():
    def labels(**values):
        return {"defaults": {"metadata": {"labels": values}}}

    using = engine(
        policy(labels(a="fixed", b="fixed"), "fixed", skippable=False),
        policy(labels(b="later", c="later"), "later", priority=1),
        team_policy(labels(a="team", b="team", c="team"), priority=1000),
    )
    assert stored(using, cluster())["metadata"]["labels"] == {"a": "fixed", "b": "later", "c": "team"}


@pytest.mark.parametrize(
    ("team", "image", "expected"),
    [
        ("docker.io/rayproject/: team.io/", "rayproject/ray:2.56.0", "mirror.io/rayproject/ray:2.56.0"),
        ("mirror.io/: team.io/", "rayproject/ray:2.56.0", "mirror.io/rayproject/ray:2.56.0"),
        ("quay.io/: team.io/", "quay.io/a/ray:2.56.0", "team.io/a/ray:2.56.0"),
        ("quay.io/: docker.io/", "quay.io/a/ray:2.56.0", "mirror.io/a/ray:2.56.0"),
    ],
)
def test_a_teams_mirror_never_takes_an_image_away_from_the_platforms(team, image, expected):
    using = both(
        "enforce: {imageMirrors: {docker.io/: mirror.io/}}", f"enforce: {{imageMirrors: {{{team}}}}}"
    )
    assert ray(worker(stored(using, cluster(group(ray={"image": image})))))["image"] == expected


@pytest.mark.parametrize("section", ["defaults", "enforce"])
@pytest.mark.parametrize(
    "block", ["name: yunikorn, queue: own", "queue: own", "gang: false", "schedulerName: default-scheduler"]
)
def test_an_enforced_scheduler_holds(section, block):
    platform = "enforce: {scheduler: {name: volcano, queue: shared}}"
    alone = stored(engine(policy(platform)), cluster())
    assert stored(both(platform, f"{section}: {{scheduler: {{{block}}}}}"), cluster()) == alone


@pytest.mark.parametrize(("skippable", "expected"), [(True, "yunikorn"), (False, "volcano")])
def test_a_team_replaces_only_a_skippable_default_scheduler(skippable, expected):
    blocks = (f"defaults: {{scheduler: {{name: {name}}}}}" for name in ("volcano", "yunikorn"))
    using = both(*blocks, skippable=skippable)
    assert pod_spec(worker(stored(using, cluster())))["schedulerName"] == expected


def test_a_team_cannot_change_a_clusters_pods_after_the_cluster_was_judged():
    match = {"kind": "Pod", "owners": ["RayCluster"]}
    with pytest.raises(loader.InvalidPolicies, match="use a RayCluster policy's groups"):
        engine(team_policy("enforce: {spec: {hostNetwork: true}}", match=match))
    engine(team_policy("require: {labels: [a]}", match=match))


def test_messages_and_the_record_name_the_namespace():
    result = admit(
        engine(team_policy(in_groups("enforce", "maxReplicas: 2"))), cluster(group(change="maxReplicas: 3"))
    )
    assert result.warnings[0].startswith("policy ml/p: ")
    assert '"ml/p"' in result.object["metadata"]["annotations"]["raypolicy.io/applied"]


def test_the_platforms_limit_selects_a_group_by_the_gpu_that_a_team_gave_it():
    using = both(
        in_groups("enforce", "select: {resources: [nvidia.com/gpu]}, maxReplicas: {atMost: 2}"),
        in_groups("defaults", "rayContainer: {resources: {limits: {nvidia.com/gpu: 8}}}"),
    )
    running = stored(using, cluster(group(change="maxReplicas: 50")))
    assert worker(running)["maxReplicas"] == 2
    assert worker(stored(using, cluster(group(change="maxReplicas: 60")), running))["maxReplicas"] == 2


def test_a_limit_that_arrives_later_leaves_a_teams_running_cluster_alone():
    team = team_policy("defaults: {metadata: {labels: {tier: prod}}}")
    cap = policy(
        in_groups("enforce", "maxReplicas: {atMost: 2}"),
        match={"selector": {"matchLabels": {"tier": "prod"}}},
    )
    written = cluster(group(change="maxReplicas: 50"))
    running = stored(engine(team), written)
    assert stored(engine(team, cap), written, running) == running
    assert worker(stored(engine(team, cap), written))["maxReplicas"] == 2


def test_an_engine_keeps_what_the_one_before_compiled_for_other_teams():
    def injected(using, namespace):
        """Return the map that a plan holds ready, which is the same object for as long as the plan lives."""
        return using.decide(Request(cluster(), Namespace(namespace))).operations[0]["value"]

    def defined(namespace, value):
        fields = "template: {spec: {nodeSelector: {pool: p%d}}}"
        text = json.dumps(team_policy(in_groups("defaults", fields % value), namespace=namespace))
        return loader.read({"p.json": text.encode()}).definitions[0]

    unchanged, environment = defined("ml", 1), Environment()
    first = Engine(definitions.policy_set([unchanged, defined("vision", 2)]), environment)
    before = injected(first, "ml")
    assert injected(first, "vision") == {"pool": "p2"}
    second = Engine(definitions.policy_set([unchanged, defined("vision", 3)]), environment, first)
    assert injected(second, "ml") is before
    assert injected(second, "vision") == {"pool": "p3"}


def test_a_team_cannot_leave_an_enforced_queue_by_naming_two_schedulers():
    named = team_policy(
        in_groups("enforce", "template: {spec: {schedulerName: volcano}}"), "named", priority=1
    )
    using = engine(
        "enforce: {scheduler: {queue: fixed}}", team_policy("enforce: {scheduler: {name: yunikorn}}"), named
    )
    template = worker(stored(using, cluster()))["template"]
    assert template["spec"]["schedulerName"] == "yunikorn"
    assert template["metadata"]["labels"]["yunikorn.apache.org/queue"] == "fixed"


def test_a_teams_policy_that_would_hold_up_other_teams_is_refused_for_that_object():
    variables = [{"name": f"V{index}"} for index in range(200)]
    spec = {
        "defaults": {"groups": [{"template": {"spec": {"containers": [{"name": "*", "env": variables}]}}}]}
    }
    using, crowded = engine(team_policy(spec)), [container(f"c{index}") for index in range(20)]
    assert admit(using, cluster()).denial is None
    assert (
        "own policies set too many values" in admit(using, cluster(group(pod={"containers": crowded}))).denial
    )


def test_a_limit_still_selects_by_a_teams_capped_value_once_that_teams_policy_is_deleted():
    platform = """enforce: {groups: [
        {rayContainer: {resources: {limits: {nvidia.com/gpu: {atMost: 1}}}}},
        {select: {resources: [nvidia.com/gpu]}, maxReplicas: {atMost: 4}}]}"""
    team = in_groups("defaults", "rayContainer: {resources: {limits: {nvidia.com/gpu: 8}}}")
    live = stored(both(platform, team), cluster(group(change="maxReplicas: 2")))
    result = worker(stored(engine(platform), cluster(group(change="maxReplicas: 50")), live))
    assert (ray(result)["resources"]["limits"]["nvidia.com/gpu"], result["maxReplicas"]) == (1, 4)
