"""Jobs, services, cron jobs and plain pods, which no refresh reaches."""

from pathlib import Path

import pytest

from webhook.audit import auditor
from webhook.documents import patches, reader
from webhook.engine import Engine, Environment, Request
from webhook.policy import loader
from webhook.workloads.namespaces import Namespace

ML = Namespace.of({"metadata": {"name": "ml"}})
JOB = reader.read((Path(__file__).parents[2] / "examples/job.yaml").read_bytes(), "job")[0].value
SPECS = {
    "RayJob": JOB["spec"],
    "RayService": {"rayClusterConfig": JOB["spec"]["rayClusterSpec"]},
    "RayCronJob": {"schedule": "0 * * * *", "jobTemplate": JOB["spec"]},
    "Pod": {"containers": [{"name": "main", "image": "busybox"}]},
}
PARENTS = ["RayJob", "RayService", "RayCronJob"]


def engine(spec):
    text = f"{{apiVersion: raypolicy.io/v1, kind: RayPolicy, metadata: {{name: p}}, spec: {{{spec}}}}}"
    return Engine(loader.parse({"p.yaml": text.encode()}), Environment())


def stored(kind, under=None):
    version = "v1" if kind == "Pod" else "ray.io/v1"
    manifest = {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": "one", "namespace": "ml"},
        "spec": SPECS[kind],
    }
    return patches.apply(manifest, under.decide(Request(manifest, ML)).patch) if under else manifest


def judged(by, manifest):
    finding = auditor.examine(by, manifest, ML, 0)
    return finding.state, [(each.category, each.policy) for each in finding.results()]


@pytest.mark.parametrize("kind", SPECS)
def test_an_objects_own_fields_are_compared_with_todays_policy(kind):
    def label(section, value, more=""):
        return engine(
            f"match: {{kind: {kind}{more}}}, {section}: {{metadata: {{labels: {{tier: {value}}}}}}}"
        )

    old = stored(kind, label("defaults", "a"))
    assert judged(label("defaults", "a"), old) == ("current", [])
    assert judged(label("defaults", "a"), stored(kind)) == ("unpatched", [("stale", "p")])
    assert judged(label("defaults", "b"), old) == ("stale", [("stale", "p")])
    assert judged(label("defaults", "a", ", namespaces: [other]"), old) == ("stale", [("stale", "p")])
    assert judged(label("enforce", "b"), old) == ("violating", [("violating", "p")])


@pytest.mark.parametrize("kind", PARENTS)
def test_a_parent_violates_only_if_its_next_cluster_would_be_denied(kind):
    assert judged(engine("enforce: {groups: [{maxReplicas: {atMost: 2}}]}"), stored(kind)) == ("current", [])
    too_many = engine("enforce: {groups: [{select: {role: worker}, minReplicas: 20}]}")
    assert judged(too_many, stored(kind)) == ("violating", [("violating", "p")])


@pytest.mark.parametrize("kind", ["RayJob", "RayService"])
def test_a_parent_that_runs_outside_kueue_is_not_asked_to_queue(kind):
    queueing = engine("defaults: {kueue: {queue: team}}")
    assert judged(queueing, stored(kind)) == ("current", [])
    assert judged(queueing, stored(kind, queueing)) == ("current", [])


@pytest.mark.parametrize(
    ("status", "active"),
    [
        ({}, True),
        ({"phase": "Running"}, True),
        ({"phase": "Succeeded"}, False),
        ({"jobDeploymentStatus": "Failed"}, False),
        ({"jobDeploymentStatus": "Suspended"}, True),
    ],
)
def test_what_has_ended_is_not_audited(status, active):
    assert auditor.is_active({"metadata": {}, "status": status}) == active
