"""Lists that add up, on a new cluster and on a running one."""

import json

import pytest

from tests.builders import (
    RECORD,
    admit,
    changed,
    cluster,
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
from webhook.documents import paths

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CONTAINER = ("containers", 0)


def source(name, kind="configMapRef", **more):
    return {kind: {"name": name}, **more}


def need(key):
    return {"key": key, "operator": "In", "values": ["yes"]}


def near(app):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "zone"}


def nested(path, value):
    for step in reversed(path):
        value = {step: value}
    return value


def setting(section, path, items):
    """A policy's spec that gives workers these items, at a path in their pod's spec."""
    in_ray = path[:2] == CONTAINER
    entry = (
        {"rayContainer": nested(path[2:], items)} if in_ray else {"template": {"spec": nested(path, items)}}
    )
    return {section: {"groups": [{"select": {"role": "worker"}, **entry}]}}


def having(path, items):
    return cluster(group(pod=nested(path, items) if items is not None else "{}"))


def found(document, path):
    return paths.get(pod_spec(worker(document)), path)


ENV_FROM = (*CONTAINER, "envFrom")
ADDED = (*CONTAINER, "securityContext", "capabilities", "add")
NODE_TERMS = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
A, B, C = source("a"), source("b"), source("c")
SECRET = source("a", "secretRef")
DOTS = [{"name": "ndots", "value": value} for value in "25"]
SYSCTLS = [{"name": name, "value": "1"} for name in ("net.ipv4.tcp_syncookies", "kernel.shm_rmid_forced")]
SPOT = {"key": "pool", "value": "spot", "effect": "NoSchedule"}
LIKED = [{"weight": 1, "preference": {"matchExpressions": [need(key)]}} for key in "ab"]

# The path, the policy's items and the author's, and the results under defaults and under enforce.
# fmt: off
CASES = [
    (ENV_FROM, [A], [B], [A, B], [B, A]),
    (ENV_FROM, [A], [A, B], [A, B], [B, A]),
    (ENV_FROM, [A], [], [A], [A]),
    (ENV_FROM, [A], [A | {"prefix": "X"}], [A, A | {"prefix": "X"}], [A | {"prefix": "X"}, A]),
    (ENV_FROM, [A], [SECRET], [A, SECRET], [SECRET, A]),
    (("dnsConfig", "options"), [DOTS[0], {"name": "edns0"}], [DOTS[1]],
     [DOTS[1], {"name": "edns0"}], [DOTS[0], {"name": "edns0"}]),
    (("dnsConfig", "searches"), ["a.io", "b.io"], ["b.io"], ["b.io", "a.io"], ["b.io", "a.io"]),
    (("securityContext", "sysctls"), SYSCTLS[1:], SYSCTLS[:1], SYSCTLS, SYSCTLS),
    (("securityContext", "supplementalGroups"), [0, 7], [7, 8], [7, 8, 0], [7, 8, 0]),
    (ADDED, ["IPC_LOCK"], ["KILL"], ["KILL", "IPC_LOCK"], ["KILL", "IPC_LOCK"]),
    (("tolerations",), [SPOT], [SPOT | {"value": "own"}], *[[SPOT | {"value": "own"}, SPOT]] * 2),
    (("tolerations",), [SPOT], *[[{"operator": "Exists"}]] * 3),
    (("tolerations",), [SPOT], *[[{"key": "pool", "operator": "Exists"}]] * 3),
    (NODE_TERMS, [{"matchExpressions": [need("t")]}],
     *[[{"matchExpressions": [need(key)]} for key in "ab"]] * 2,
     [{"matchExpressions": [need(key), need("t")]} for key in "ab"]),
    (("affinity", "nodeAffinity", PREFERRED), LIKED[1:], LIKED[:1], LIKED[:1], LIKED),
    (("affinity", "podAntiAffinity", REQUIRED), [near("b")], [near("a")],
     [near("a")], [near("a"), near("b")]),
]
# fmt: on


@pytest.mark.parametrize("section", ["defaults", "enforce"])
@pytest.mark.parametrize(("path", "ours", "own", "by_default", "enforced"), CASES)
def test_lists_add_up_and_then_stay_as_they_are(section, path, ours, own, by_default, enforced):
    using, manifest = engine(setting(section, path, ours)), having(path, own)
    live = stored(using, manifest)
    assert found(live, path) == (by_default if section == "defaults" else enforced)
    for later in (using, engine()):
        assert stored(later, manifest, live) == live
        touched = changed(live, "metadata: {labels: {a: b}}")
        assert stored(later, touched, live) == touched
    assert found(stored(using, having(path, None)), path) == ours


def test_policies_add_up_with_the_strongest_keys_winning():
    using = engine(
        *(
            policy(
                setting(section, ENV_FROM, [source(f"{section}-{priority}")]),
                f"{section}-{priority}",
                priority=priority,
            )
            for section in ("defaults", "enforce")
            for priority in (1, 2)
        )
    )
    names = ["defaults-1", "defaults-2", "a", "enforce-1", "enforce-2"]
    live = stored(using, having(ENV_FROM, [A]))
    assert found(live, ENV_FROM) == list(map(source, names))
    assert stored(engine(), having(ENV_FROM, [A]), live) == live
    assert admit(using, having(ENV_FROM, [A])).warnings == []


@pytest.mark.parametrize("first", [None, [B]])
def test_a_default_goes_back_as_it_was_when_the_author_changes_the_list(first):
    live = stored(engine(setting("defaults", ENV_FROM, [A])), having(ENV_FROM, first))
    later = engine(setting("defaults", ENV_FROM, [source("later")]))
    edited = stored(later, having(ENV_FROM, [C]), live)
    assert found(edited, ENV_FROM) == [A, C]
    assert found(stored(later, having(ENV_FROM, None), edited), ENV_FROM) == [A]


def test_an_edit_of_the_live_list_keeps_its_order_and_our_items_stay_ours():
    using = engine(setting("defaults", ENV_FROM, [A]))
    live = stored(using, having(ENV_FROM, [B]))
    edit = changed(live, "{}")
    ray(worker(edit))["envFrom"] = [C, A, B]
    edited = stored(using, edit, live)
    assert found(edited, ENV_FROM) == [C, A, B]
    assert stored(engine(), having(ENV_FROM, [C, B]), edited)["spec"] == edited["spec"]


def test_a_refresh_swaps_our_items_and_keeps_the_authors():
    live = stored(engine(setting("defaults", ENV_FROM, [A])), having(ENV_FROM, [B]))
    asked = changed(live, "metadata: {annotations: {raypolicy.io/refresh: now}}")
    assert found(stored(engine(setting("defaults", ENV_FROM, [C])), asked, live), ENV_FROM) == [C, B]


def test_a_capability_that_the_author_drops_is_not_added_by_default():
    dropping = cluster(group(ray="securityContext: {capabilities: {drop: [KILL]}}"))
    assert found(stored(engine(setting("defaults", ADDED, ["KILL", "CHOWN"])), dropping), ADDED) == ["CHOWN"]


def test_an_empty_list_under_enforce_still_empties_the_authors():
    assert found(stored(engine(setting("enforce", ADDED, [])), having(ADDED, ["KILL"])), ADDED) == []


def test_a_pod_default_beats_the_eviction_toleration_that_the_api_server_filled_in():
    filled = data(
        "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}"
    )
    using = engine(
        {
            "match": {"kind": "Pod"},
            "defaults": {"spec": {"tolerations": [filled | {"tolerationSeconds": 30}]}},
        }
    )
    for seconds, result in ((300, 30), (100, 100)):
        (toleration,) = stored(using, pod({"tolerations": [filled | {"tolerationSeconds": seconds}]}))[
            "spec"
        ]["tolerations"]
        assert toleration["tolerationSeconds"] == result


@pytest.mark.parametrize(
    ("section", "own", "entry"),
    [
        ("defaults", [B], None),
        ("defaults", None, {"value": [A]}),
        ("enforce", [B], {"value": [A], "enforced": True, "was": [B]}),
    ],
)
def test_a_cluster_from_before_lists_added_up_keeps_what_it_has(section, own, entry):
    using = engine(setting(section, ENV_FROM, [A]))
    entries = [{"policy": "p", "path": ["template", "spec", *ENV_FROM], **entry}] if entry else []
    record = {"version": 1, "for": "ml/train", "sets": [{"in": ["worker:workers"], "entries": entries}]}
    live = changed(
        admit(engine(), having(ENV_FROM, [A] if entry else own)).object,
        {"metadata": {"annotations": {RECORD: json.dumps(record)}}},
    )
    assert stored(using, having(ENV_FROM, own), live)["spec"] == live["spec"]


def test_a_list_past_the_limit_gets_no_default_and_cannot_escape_enforce():
    long = having(ENV_FROM, [source(f"s{number}") for number in range(257)])
    assert "more than 256 items" in admit(engine(setting("defaults", ENV_FROM, [A])), long).warnings[0]
    assert "more than 256 items" in admit(engine(setting("enforce", ENV_FROM, [A])), long).denial
