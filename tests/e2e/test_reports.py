"""Reports, their counts and Events, with two replicas that have only the rights which the install grants."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import parser

from testbed import api, processes, webhooks
from tests.builders import policy, team_policy
from tests.cluster.install import Install
from tests.e2e import objects, users
from webhook.cluster import admission_events, client, events

CRDS = webhooks.MANIFESTS / "chart/files/crds.yaml"
CAP = {"enforce": {"groups": [{"maxReplicas": {"atMost": 8}}]}}
TIER = {"defaults": {"groups": [{"template": {"spec": {"nodeSelector": {"tier": "a"}}}}]}}
# Volcano is not installed, so this denies every cluster.
UNMEETABLE = {"enforce": {"scheduler": {"name": "volcano"}}}
UNMOUNTABLE = {
    "defaults": {"groups": [{"rayContainer": {"volumeMounts": [{"name": "no", "mountPath": "/no"}]}}]}
}
PATIENCE = 60


@pytest.fixture(scope="module")
def install(control_plane, tidy, tmp_path_factory):
    control_plane.kubectl("apply", "-f", CRDS)
    control_plane.kubectl("wait", "--for=condition=Established", "-f", CRDS)
    control_plane.install_crds("openreports")
    try:
        with Install(control_plane, tmp_path_factory.mktemp("policies")) as running:
            yield running
    finally:
        control_plane.kubectl("delete", "-f", CRDS)
        control_plane.remove_crds("openreports")


class Team:
    """A namespace, with the platform's policies for it alone."""

    def __init__(self, install):
        self.install, self.plane, self.api = install, install.plane, install.plane.api
        self.namespace = self.plane.namespace()
        self.report_path = f"/apis/openreports.io/v1alpha1/namespaces/{self.namespace}/reports/raypolicy"

    def put(self, manifest):
        generation = self.api.apply(manifest)["metadata"]["generation"]

        def ready():
            status = self.api.get(manifest).get("status", {})
            return (
                status.get("observedGeneration") == generation and status["conditions"][0]["status"] == "True"
            )

        processes.wait_for(ready, "the policy", PATIENCE)
        return manifest

    def policy(self, name, spec, kind="RayCluster", owners=None, **more):
        match = {"kind": kind, "namespaces": [self.namespace]} | ({"owners": owners} if owners else {})
        return self.put(policy(spec, f"{name}.{self.namespace}", match=match, **more))

    def cluster(self, name="train", most=50, **spec):
        return objects.cluster(self.namespace, [objects.group("gpu", maxReplicas=most)], name=name, **spec)

    def results(self):
        found = (self.api.find(self.report_path) or {}).get("results", [])
        return {(r["resources"][0]["name"], r["policy"].partition(".")[0], r["rule"]) for r in found}

    def wait_for_results(self, *expected):
        wait_until_equal(self.results, set(expected))

    def counts(self, manifest):
        found = self.api.get(manifest).get("status", {}).get("objects", {})
        return {key: count for key, count in found.items() if count}

    def events(self, reason=None):
        found = self.api.get(f"/api/v1/namespaces/{self.namespace}/events")["items"]
        return [each for each in found if reason in (None, each["reason"])]

    def described(self, stored, reason):
        """Wait for an Event on an object, and return the line that kubectl shows for it."""
        uid = stored["metadata"]["uid"]
        processes.wait_for(lambda: uid in str(self.events(reason)), f"a {reason} Event", PATIENCE)
        target = f"{stored['kind']}/{stored['metadata']['name']}"
        shown = self.plane.kubectl("describe", "-n", self.namespace, target).stdout
        (line,) = (each for each in shown.partition("\nEvents:")[2].splitlines() if reason in each)
        return line


@pytest.fixture
def team(install):
    made = Team(install)
    yield made
    kinds = "rayclusters,rayjobs,rayservices,raycronjobs,pods"
    install.plane.kubectl("delete", kinds, "--all", "-n", made.namespace, "--wait=false")


def wait_until_equal(probe, expected):
    deadline = time.monotonic() + PATIENCE
    while probe() != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert probe() == expected


def total(install, name, **labels):
    """Add a metric up over the replicas, and over the labels that are not given."""
    samples = (
        sample
        for replica in install.replicas
        for family in parser.text_string_to_metric_families(replica.metrics())
        for sample in family.samples
    )
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def owned_by(manifest, parent):
    owner = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


def refresh(team, manifest):
    return team.api.patch(manifest, {"metadata": {"annotations": {"raypolicy.io/refresh": "now"}}})


def test_a_rollout_shows_in_the_report_the_status_and_the_metrics(install, team):
    big, small = (team.api.create(team.cluster(name, most)) for name, most in (("big", 50), ("small", 4)))
    launch = team.cluster("launch")
    launch["metadata"]["labels"] = {"launch": "yes"}
    team.api.create(launch)

    cap = team.policy("cap", CAP, mode="Audit")
    name = cap["metadata"]["name"]
    team.wait_for_results(("big", "cap", "audit"), ("launch", "cap", "audit"))
    report = team.api.get(team.report_path)
    assert report["summary"] == {"pass": 1, "fail": 0, "warn": 2, "error": 0, "skip": 0}
    assert report["results"][0]["resources"][0]["uid"] == big["metadata"]["uid"]
    assert "maxReplicas to 8 (was 50)" in report["results"][0]["message"]
    wait_until_equal(lambda: team.counts(cap), {"observedGeneration": 1, "matched": 3, "audit": 2})

    match = {"namespaces": [team.namespace], "selector": {"matchLabels": {"launch": "yes"}}}
    spec = {"policies": [name], "match": match, "reason": "Launch run"}
    exception = team.put(policy(spec, name) | {"kind": "RayPolicyException"})
    team.policy("cap", CAP, mode="Apply")
    team.wait_for_results(("big", "cap", "violating"), ("launch", "cap", "excepted"))
    expected = {"matched": 2, "violating": 1, "excepted": 1}
    wait_until_equal(lambda: team.counts(cap), {"observedGeneration": 2, **expected})
    wait_until_equal(lambda: team.counts(exception), {"observedGeneration": 1, "excepted": 1})
    assert {
        key: total(install, "raypolicy_policy_objects", policy=name, result=key) for key in expected
    } == expected
    header, row = (line.split() for line in team.plane.kubectl("get", "raypol", name).stdout.splitlines())
    assert (header[-5:-1], row[-5:-1]) == (["MATCHED", "VIOLATING", "STALE", "AUDIT"], ["2", "1", "0", "0"])

    refresh(team, big)
    team.wait_for_results(("launch", "cap", "excepted"))
    soon = datetime.now(UTC) + timedelta(seconds=5)
    team.api.patch(exception, {"spec": {"expiresAt": f"{soon:%Y-%m-%dT%H:%M:%SZ}"}})
    team.wait_for_results(("launch", "cap", "violating"))

    for each in big, small, launch:
        team.api.delete(each)
    wait_until_equal(lambda: team.api.find(team.report_path), None)


def test_pods_that_lag_plain_pods_and_parents_are_reported(team):
    stored = team.api.create(team.cluster())
    # More pods than one page holds, of which only the first lags.
    old = objects.worker_pod(stored, "gpu")
    old["metadata"]["name"] = "a-first"
    team.api.create(old)
    team.api.create(objects.as_kind("RayCronJob", team.cluster("nightly")))
    plain = objects.pod(team.namespace)
    plain["metadata"]["name"] = "plain"
    team.api.create(plain)

    team.put(team_policy(TIER, "tier", team.namespace))
    tier = f"{team.namespace}/tier"
    team.wait_for_results(("train", tier, "stale"))
    refreshed = refresh(team, stored)
    for _ in range(60):
        team.api.create(objects.worker_pod(refreshed, "gpu"))
    team.policy("labelled", {"require": {"labels": ["owner"]}}, "RayCronJob")
    team.policy("stamp", {"defaults": {"metadata": {"labels": {"stamp": "yes"}}}}, "Pod")
    team.wait_for_results(
        ("train", tier, "lagging"), ("nightly", "labelled", "violating"), ("plain", "stamp", "stale")
    )

    team.plane.namespace(team.namespace, opted_in=False)
    wait_until_equal(lambda: team.api.find(team.report_path), None)


def test_only_a_change_is_written_also_by_a_new_leader(install, team):
    stored = team.api.create(team.cluster())
    cap = team.policy("cap", CAP)
    team.wait_for_results(("train", "cap", "violating"))
    wait_until_equal(lambda: team.counts(cap), {"observedGeneration": 1, "matched": 1, "violating": 1})
    first, status = team.api.get(team.report_path), team.api.get(cap)

    team.api.patch(stored, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    (leader,) = (each for each in install.replicas if each.leads())
    install.replicas.remove(leader)
    leader.stop()
    labels = {"policy": cap["metadata"]["name"], "result": "violating"}
    wait_until_equal(lambda: total(install, "raypolicy_policy_objects", **labels), 1)
    wait_until_equal(lambda: total(install, "raypolicy_reports_pending"), 0)
    assert total(install, "raypolicy_report_writes_total") == 0
    assert (team.api.get(team.report_path), team.api.get(cap)) == (first, status)

    # An edit is undone, and a result that stayed keeps the time at which it was first seen.
    team.api.patch(team.report_path, {"summary": {"fail": 0}})
    wait_until_equal(lambda: team.api.get(team.report_path)["summary"], first["summary"])
    assert team.api.get(team.report_path)["results"] == first["results"]
    team.api.delete(team.report_path)
    team.wait_for_results(("train", "cap", "violating"))


def test_describe_shows_an_override_and_a_guard_on_a_new_object(install, team):
    team.policy("cap", CAP)
    team.policy("mount", UNMOUNTABLE)
    before = total(install, "raypolicy_admission_requests_total", kind="RayCluster")
    dry_runs = total(install, "raypolicy_admission_dry_runs_total", kind="RayCluster")
    team.api.create(team.cluster(most=60), dry_run=True)
    assert total(install, "raypolicy_admission_requests_total", kind="RayCluster") == before
    assert total(install, "raypolicy_admission_dry_runs_total", kind="RayCluster") == dry_runs + 1

    stored = team.api.create(team.cluster())
    assert "maxReplicas to 8 (was 50)" in team.described(stored, "PolicyOverrode")
    assert "volumeMounts" in team.described(stored, "PolicyLeftOut")

    siblings = []
    for most in 4, 70, 4:
        manifest = team.cluster(most=most)
        manifest["metadata"] = {"generateName": "run-", "namespace": team.namespace}
        siblings.append(team.api.create(manifest))
    assert "(was 70)" in team.described(siblings[1], "PolicyOverrode")
    overridden = {each["involvedObject"]["name"]: each["message"] for each in team.events("PolicyOverrode")}
    assert overridden.keys() == {"train", siblings[1]["metadata"]["name"]}
    assert "was 60" not in str(team.events())


def test_a_denial_shows_on_the_parent_and_on_its_cron_job(team):
    operator = users.user(team.plane, "operator")
    cron_job = team.api.create(objects.as_kind("RayCronJob", team.cluster("nightly")))
    service = team.api.create(objects.as_kind("RayService", team.cluster("serve")))
    job = operator.create(owned_by(objects.as_kind("RayJob", team.cluster("nightly-1")), cron_job))
    team.policy("gang", UNMEETABLE)

    for parent in job, service, service:
        with pytest.raises(api.Refused, match="volcano"):
            operator.create(owned_by(team.cluster(f"attempt-{time.monotonic_ns()}"), parent))
    for parent in job, service, cron_job:
        assert "denied its RayCluster: policy gang" in team.described(parent, "PolicyDenied")

    with pytest.raises(api.Refused, match="volcano"):
        operator.create(owned_by(objects.as_kind("RayJob", team.cluster("nightly-2")), cron_job))
    processes.wait_for(lambda: "denied its RayJob" in str(team.events("PolicyDenied")), "the Event", PATIENCE)
    assert sorted(each["involvedObject"]["name"] for each in team.events("PolicyDenied")) == [
        *("nightly", "nightly", "nightly-1", "serve")
    ]


def test_a_requirement_shows_on_the_parent_whether_it_denies_or_not(team):
    operator = users.user(team.plane, "operator")
    service = team.api.create(objects.as_kind("RayService", team.cluster("serve")))
    team.policy("size", {"require": {"totals": {"pods": 10}}})
    team.policy(
        "images", {"require": {"images": {"from": ["registry.example.com/*"]}}}, "Pod", ["RayCluster"]
    )
    webhooks.settle(team.plane)

    stored = operator.create(owned_by(team.cluster(), service))
    assert "its RayCluster breaks a requirement: policy size" in team.described(service, "PolicyViolated")
    with pytest.raises(api.Refused, match="policy images"):
        operator.create(objects.worker_pod(stored, "gpu"))
    assert "denied its Pod: policy images" in team.described(stored, "PolicyDenied")


def test_a_flood_uses_up_only_its_own_namespaces_share(install, team):
    other = Team(install)
    for each in team, other:
        each.policy("cap", CAP)
    dropped = total(install, "raypolicy_admission_events_total", result="dropped")
    shares = admission_events.SHARE * len(install.replicas)
    for index in range(shares + 10):
        team.api.create(team.cluster(f"flood-{index}"))
    assert "(was 50)" in other.described(other.api.create(other.cluster()), "PolicyOverrode")
    assert total(install, "raypolicy_admission_events_total", result="dropped") >= dropped + 10
    assert 0 < len(team.events()) <= shares


async def test_replicas_that_say_the_same_share_one_event(install, team):
    subject = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "namespace": team.namespace,
        "name": "a",
        "uid": "1",
    }
    async with await client.Client.from_kubeconfig(install.kubeconfig) as connection:
        for replica, message in ("one", "same"), ("two", "same"), ("one", "other"):
            await events.record(connection, replica, subject, "PolicyDenied", message)
    assert {each["message"]: each["count"] for each in team.events()} == {"same": 2, "other": 1}


def test_the_installs_rights_were_enough(install):
    assert total(install, "raypolicy_report_errors_total") == 0
    assert total(install, "raypolicy_admission_events_total", result="failed") == 0
    assert [line for each in install.started for line in each.log().splitlines() if "forbidden" in line] == []
