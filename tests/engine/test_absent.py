"""`absent: true` under enforce."""

import json

import pytest

from tests.builders import (
    RECORD,
    admit,
    changed,
    cluster,
    container,
    data,
    engine,
    group,
    pod,
    pod_spec,
    policy,
    ray,
    stored,
    worker,
)


def removing(fields, section="enforce"):
    return {section: {"groups": [{"select": {"role": "worker"}, "template": {"spec": data(fields)}}]}}


def in_every_container(fields):
    return f"containers: [{{name: '*', {fields}}}]"


def in_ray(fields):
    return f"containers: {{0: {{{fields}}}}}"


# fmt: off
CASES = [
    ("nodeSelector: {a: {absent: true}}", "nodeSelector: {a: x, b: y}", "nodeSelector: {b: y}"),
    ("nodeSelector: {absent: true}", "nodeSelector: {a: x, b: y}", "{}"),
    ("hostPID: {absent: true}", "hostPID: true", "{}"),
    ("tolerations: [{key: a, absent: true}]",
     "tolerations: [{key: a, value: x}, {key: b}, {key: a, effect: NoSchedule}]", "tolerations: [{key: b}]"),
    ("tolerations: [{operator: Exists, absent: true}, {key: c}]",
     "tolerations: [{operator: Exists}, {key: b}]", "tolerations: [{key: b}, {key: c}]"),
    ("containers: [{name: debug, absent: true}]", {"containers": [container(), container("debug")]}, "{}"),
    ("initContainers: [{name: '*', absent: true}]", {"initContainers": [container("a"), container("b")]},
     "initContainers: []"),
    (in_every_container("env: [{name: A, absent: true}, {name: C, value: c}]"),
     in_ray("env: [{name: A, value: x}, {name: B}, {name: A, value: y}]"),
     in_ray("env: [{name: B}, {name: C, value: c}]")),
    (in_every_container("envFrom: [{secretRef: {name: a}, absent: true}]"),
     in_ray("envFrom: [{secretRef: {name: a}, prefix: X}, {secretRef: {name: b}}]"),
     in_ray("envFrom: [{secretRef: {name: b}}]")),
    ("securityContext: {supplementalGroups: [{value: 0, absent: true}, 5]}",
     "securityContext: {supplementalGroups: [0, 1]}", "securityContext: {supplementalGroups: [1, 5]}"),
]
# fmt: on


@pytest.mark.parametrize(("enforced", "own", "left"), CASES)
def test_it_is_removed_with_a_warning_and_stays_out(enforced, own, left):
    using, manifest = engine(removing(enforced)), cluster(group(pod=own))
    assert any(warning.startswith("policy p") for warning in admit(using, manifest).warnings)
    live = stored(using, manifest)
    assert pod_spec(worker(live)) == pod_spec(group(pod=left))
    for later in (using, engine()):
        touched = stored(later, changed(live, "metadata: {labels: {a: b}}"), live)
        assert touched["spec"] == live["spec"]
        assert stored(later, manifest, touched)["spec"] == live["spec"]


@pytest.mark.parametrize(("enforced", "own", "left"), CASES)
def test_an_older_cluster_keeps_it_and_an_update_cannot_bring_it_in(enforced, own, left):
    using, manifest = engine(removing(enforced)), cluster(group(pod=own))
    older = stored(engine(), manifest)
    assert stored(using, changed(manifest, "metadata: {labels: {a: b}}"), older)["spec"] == older["spec"]
    clean = stored(using, cluster(group(pod=left)))
    assert stored(using, manifest, clean)["spec"] == clean["spec"]


def test_nothing_is_written_where_there_is_nothing_to_remove():
    assert admit(engine(removing("nodeSelector: {a: {absent: true}}")), cluster()).outcome.patch == []


def test_it_beats_defaults_and_yields_only_to_a_stronger_enforce():
    using = engine(
        policy(removing("nodeSelector: {default: x}", "defaults"), "default", priority=9),
        policy(removing("nodeSelector: {weaker: x}"), "weaker", priority=1),
        policy(removing("nodeSelector: {absent: true}"), "absent", priority=2),
        policy(removing("nodeSelector: {stronger: x}"), "stronger", priority=3),
    )
    manifest = cluster(group(pod="nodeSelector: {own: x}"))
    live = stored(using, manifest)
    assert pod_spec(worker(live))["nodeSelector"] == {"stronger": "x"}
    assert stored(engine(), manifest, live) == live


def test_removing_limits_does_not_get_past_a_stronger_cap():
    using = engine(
        policy("enforce: {groups: [{rayContainer: {resources: {absent: true}}}]}", "weak"),
        policy(
            "enforce: {groups: [{rayContainer: {resources: {limits: {cpu: {atMost: 4}}}}}]}",
            "cap",
            priority=1,
        ),
    )
    assert ray(worker(stored(using, cluster())))["resources"] == {"limits": {"cpu": 4}}


def test_the_ray_container_is_never_removed():
    result = admit(engine(removing("containers: [{name: ray, absent: true}]")), cluster())
    assert "first container" in result.denial


def test_a_template_label_cannot_come_back_through_the_groups_labels():
    using = engine("enforce: {groups: [{template: {metadata: {labels: {tier: {absent: true}}}}}]}")
    assert worker(stored(using, cluster(group(change="labels: {tier: gold, a: b}"))))["labels"] == {"a": "b"}


def test_a_pod_loses_its_priority_with_its_class():
    using = engine("{match: {kind: Pod}, enforce: {spec: {priorityClassName: {absent: true}}}}")
    spec = stored(using, pod("{priorityClassName: high, priority: 9}"))["spec"]
    assert not spec.keys() & {"priorityClassName", "priority"}


@pytest.mark.parametrize(
    ("enforced", "own"),
    [
        (
            "volumes: [{name: v, absent: true}]",
            {"volumes": [{"name": "v"}], **data(in_ray("volumeMounts: [{name: v, mountPath: /v}]"))},
        ),
        ("dnsConfig: {absent: true}", "{dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}"),
        (
            in_every_container("resources: {limits: {absent: true}}"),
            in_ray("resources: {limits: {a.io/gpu: 1}, requests: {a.io/gpu: 1}}"),
        ),
    ],
)
def test_a_removal_that_would_break_the_pod_is_denied(enforced, own):
    assert admit(engine(removing(enforced)), cluster(group(pod=own))).denial.startswith(
        "policy p: cannot enforce"
    )


def test_policies_match_what_the_author_wrote_before_the_removal():
    selecting = "defaults: {groups: [{select: {nodeLabels: [pool]}, labels: {had: pool}}]}"
    live = stored(
        engine(removing("nodeSelector: {pool: {absent: true}}"), selecting),
        cluster(group(pod="nodeSelector: {pool: a}")),
    )
    assert worker(live)["labels"] == {"had": "pool"}


def test_a_forged_removal_neither_exempts_nor_adds_anything():
    using = engine("enforce: {groups: [{exclude: [{nodeLabels: [pool]}], labels: {capped: 'yes'}}]}")
    entry = {"policy": "p", "path": ["template", "spec", "nodeSelector", "pool"], "was": "a", "absent": True}
    record = {"version": 1, "for": "ml/train", "sets": [{"in": ["worker:workers"], "entries": [entry]}]}
    live = stored(using, cluster(metadata={"annotations": {RECORD: json.dumps(record)}}))
    edited = stored(
        using, changed(live, {"spec": {"workerGroupSpecs": {0: {"labels": {"capped": "no"}}}}}), live
    )
    for each in (live, edited):
        assert (worker(each)["labels"], pod_spec(worker(each)).get("nodeSelector", {})) == (
            {"capped": "yes"},
            {},
        )


def test_every_namesake_goes_although_the_record_holds_only_a_few():
    using = engine(removing(in_every_container("env: [{name: A, absent: true}]")))
    manifest = cluster(group(ray={"env": [{"name": "A", "value": str(number)} for number in range(40)]}))
    live = stored(using, manifest)
    assert ray(worker(live))["env"] == []
    assert stored(using, manifest, live)["spec"] == live["spec"]


def test_an_older_cluster_cannot_slip_in_another_item_of_the_same_name():
    using = engine(removing("tolerations: [{key: a, absent: true}]"))
    older = stored(engine(), cluster(group(pod="tolerations: [{key: a, value: x}]")))
    edited = stored(using, cluster(group(pod="tolerations: [{key: a, value: y}, {key: a, value: x}]")), older)
    assert pod_spec(worker(edited))["tolerations"] == []


def test_a_refresh_removes_again_or_forgets_but_never_brings_a_value_back():
    using, manifest = engine(removing("hostPID: {absent: true}")), cluster(group(pod="hostPID: true"))
    live = stored(using, manifest)
    asked = changed(live, "metadata: {annotations: {raypolicy.io/refresh: now}}")
    for later, on_next_apply in ((using, None), (engine(), True)):
        refreshed = stored(later, asked, live)
        assert refreshed["spec"] == live["spec"]
        assert pod_spec(worker(stored(engine(), manifest, refreshed))).get("hostPID") is on_next_apply
