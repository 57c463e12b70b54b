import json

import pytest

from tests.builders import cluster, group, pod_of
from webhook.documents import selectors
from webhook.schedulers import yunikorn
from webhook.workloads import sizes
from webhook.workloads.namespaces import Namespace

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def task_groups(pod_spec):
    labelled = {"replicas": 2, "template": {"metadata": {"labels": {"app": "trainer"}}}}
    document = cluster(group("a", labelled, pod=pod_spec), group("b", "replicas: 1"))
    (text,) = yunikorn.SCHEDULER.description(pod_of(document), sizes.gang(document, Namespace("ml"))).values()
    return json.loads(text)


def term(labels, **more):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": "zone", **more}


def selected(rule, groups):
    selector = selectors.parse(rule["labelSelector"])
    return [each["name"] for each in groups if not selectors.unmet(selector, each["labels"])]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        (term({"ray.io/cluster": "train"}), ["headgroup", "a", "b"]),
        (term({"ray.io/node-type": "head"}, namespaces=["ml"]), ["headgroup"]),
        (term({"app": "trainer"}), ["a"]),
        (term({"ray.io/is-ray-node": "yes"}, matchLabelKeys=["ray.io/group", "unset"]), ["a"]),
        (term({"ray.io/node-type": "worker"}, mismatchLabelKeys=["ray.io/group"]), ["b"]),
    ],
)
def test_a_rule_about_the_gangs_pods_selects_their_placeholders(rule, names):
    rules = {REQUIRED: [rule], PREFERRED: [{"weight": 5, "podAffinityTerm": rule}]}
    groups = task_groups(
        {"affinity": {"podAffinity": rules, "podAntiAffinity": rules}, "topologySpreadConstraints": [rule]}
    )
    found = list(groups[1]["topologySpreadConstraints"])
    for kind in groups[1]["affinity"].values():
        found += [*kind[REQUIRED], kind[PREFERRED][0]["podAffinityTerm"]]
    assert [(selected(each, groups), each["topologyKey"]) for each in found] == [(names, "zone")] * 5
    assert not any(key.startswith("ray.io/") for each in groups for key in each["labels"])


@pytest.mark.parametrize("rule", [term({"app": "cache"}), term({"app": "trainer"}, namespaces=["other"])])
def test_a_rule_about_other_pods_stays(rule):
    affinity = {"podAffinity": {REQUIRED: [rule]}, "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": []}}}
    assert task_groups({"affinity": affinity})[1]["affinity"] == affinity


def test_a_rule_for_each_replica_is_left_out():
    rule = term({"ray.io/cluster": "train"}, matchLabelKeys=["ray.io/worker-group-replica-name"])
    assert "affinity" not in task_groups({"affinity": {"podAffinity": {REQUIRED: [rule]}}})[1]
