"""Policies as resources, with two replicas on the install's ServiceAccount and users with a team's rights."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from testbed import api, processes, webhooks
from tests.builders import policy, team_policy
from tests.cluster.install import LAST_GOOD, LEASE, REPORTS, Install
from tests.e2e import objects
from tests.server import harness

CRDS = webhooks.MANIFESTS / "chart/files/crds.yaml"
CAP = """
match: {namespaceSelector: {matchLabels: {capped: "yes"}}}
enforce: {groups: [{maxReplicas: {atMost: %d}}]}
"""
FILES = {"cap.yaml": yaml.safe_dump(policy(CAP % 8, name="cap"))}


def labelling(value, key="tier"):
    return {"defaults": {"metadata": {"labels": {key: value}}}}


@pytest.fixture(scope="module")
def install(control_plane, tidy, tmp_path_factory):
    directory = tmp_path_factory.mktemp("policies")
    harness.mount(directory, FILES)
    with Install(control_plane, directory) as running:
        # The replicas start without the CRDs, and notice them.
        control_plane.kubectl("apply", "-f", CRDS)
        control_plane.kubectl("wait", "--for=condition=Established", "-f", CRDS)
        try:
            yield running
        finally:
            control_plane.kubectl("delete", "-f", CRDS)


@pytest.fixture
def plane(install):
    yield install.plane
    install.plane.kubectl("delete", "raypolicy-all", "--all", "--all-namespaces")


class Team:
    """A namespace, and a user whose only right is to write its policies."""

    def __init__(self, plane):
        self.plane, self.namespace = plane, plane.namespace(labels={"capped": "yes"})
        metadata = {"name": "lead", "namespace": self.namespace}
        plane.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": "raypolicy-author"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": metadata}
        plane.api.create(rbac | binding)
        self._token = plane.token_of(self.namespace, "lead")
        self.api = api.Api(plane.port, plane.ca_file, self._token)
        processes.wait_for(lambda: not self.kubectl("get", "nsraypol", check=False).returncode, "the role")

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl(f"--token={self._token}", "-n", self.namespace, *arguments, **options)

    def policy(self, spec, name="p"):
        return team_policy(spec, name, self.namespace)


@pytest.fixture
def team(plane):
    return Team(plane)


def condition(plane, manifest):
    """Wait for the Ready condition of a resource's present generation."""

    def current():
        stored = plane.api.get(manifest)
        status = stored.get("status", {})
        return (
            status.get("observedGeneration") == stored["metadata"]["generation"] and status["conditions"][0]
        )

    processes.wait_for(current, "the status")
    return current()


def ready(plane, manifest):
    plane.api.apply(manifest)
    processes.wait_for(lambda: condition(plane, manifest)["status"] == "True", "Ready")


def admitted(plane, namespace):
    return plane.api.create(objects.cluster(namespace, [objects.group("w", maxReplicas=100)]), dry_run=True)


def outcome(plane, namespace):
    """Return the tier label and the maxReplicas that a new cluster gets."""
    cluster = admitted(plane, namespace)
    return cluster["metadata"].get("labels", {}).get("tier"), objects.groups_of(cluster)["w"]["maxReplicas"]


def revisions(install):
    return {re.search(r'policy_info{revision="(\w+)"', each.metrics())[1] for each in install.replicas}


def restart(install):
    """Stop both replicas before the next two start, so that nothing carries over in memory."""
    old = list(install.replicas)
    install.replicas.clear()
    for replica in old:
        replica.stop()
    install.add_replicas(2)


def without_the_check(plane, manifest):
    """Store a policy as it would be stored while raypolicy is switched off."""
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/00-raypolicy"
    index = [hook["name"] for hook in plane.api.get(path)["webhooks"]].index("team-policies.raypolicy.io")

    def select(selector):
        plane.api.patch(
            path, [{"op": "replace", "path": f"/webhooks/{index}/objectSelector", "value": selector}]
        )

    select({"matchLabels": {"no": "object"}})
    processes.wait_for(
        lambda: not plane.kubectl("apply", "-f-", stdin=manifest, check=False).returncode, "apply"
    )
    select({})
    probe = team_policy("typo: 1", namespace="default")
    dry_run = f"{api.collection_of(probe)}?dryRun=All"
    processes.wait_for(lambda: plane.api.request("POST", dry_run, probe).status == 403, "the check")


def test_ready_means_that_both_replicas_serve_it(install, plane, team):
    for value in ("one", "two", "three"):
        before = revisions(install)
        team.kubectl("apply", "-f-", stdin=team.policy(labelling(value)))
        team.kubectl("wait", "--for=condition=Ready", "nsraypol/p")
        assert outcome(plane, team.namespace) == (value, 8)
        assert len(revisions(install) - before) == len(revisions(install)) == 1
    assert re.search(r"^p +True +Served", team.kubectl("get", "nsraypol").stdout, re.MULTILINE)
    assert outcome(plane, plane.namespace()) == (None, 100)


def test_ready_waits_for_a_replica_that_is_behind(plane, team):
    report = {"replica": "slow", "version": "0", "revision": "", "filesRevision": "", "renewed": 0}
    plane.api.patch(
        REPORTS, {"metadata": {"annotations": {"replicas.raypolicy.io/slow": json.dumps(report)}}}
    )
    manifest = team.api.create(team.policy(labelling("one")))
    assert condition(plane, manifest)["message"] == "Waiting for slow"
    plane.api.patch(REPORTS, {"metadata": {"annotations": {"replicas.raypolicy.io/slow": None}}})
    team.kubectl("wait", "--for=condition=Ready", "nsraypol/p")


def test_a_pod_policy_is_ready_only_once_the_api_server_calls_for_its_pods(plane, team):
    ready(plane, team.policy(labelling("pods") | {"match": {"kind": "Pod"}}))
    assert plane.api.create(objects.pod(team.namespace), dry_run=True)["metadata"]["labels"] == {
        "tier": "pods"
    }


def test_changing_one_policy_compiles_one(install, plane, team):
    def loads():
        return [harness.metric(each, "raypolicy_policy_resource_loads_total") for each in install.replicas]

    for index in range(5):
        ready(plane, team.policy(labelling("a", f"key{index}"), f"p{index}"))
    before = loads()
    ready(plane, team.policy(labelling("b", "key0"), "p0"))
    assert loads() == [count + 1 for count in before]


def test_a_team_can_write_neither_the_platforms_policies_nor_a_status(team):
    mine = team.api.create(team.policy(labelling("one")))
    elsewhere = team_policy(labelling("one"), namespace="default")
    for manifest in (policy(labelling("one")), elsewhere):
        assert team.api.request("POST", api.collection_of(manifest), manifest).status == 403
    assert team.api.request("PUT", f"{api.path_of(mine)}/status", mine).status == 403


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spec": {"enforce": {"group": []}}}, "spec.enforce.group: unknown field; did you mean groups?"),
        ({"spec": {"priority": "1"}}, "spec.priority: must be a whole number; remove the quotes"),
        ({"spec": {"enforce": {"groups": {}}}}, "spec.enforce.groups: must be a list"),
        ({"enforce": {}}, "enforce: unknown field"),
        ({"spec": {"description": "x" * 2**14}}, "a NamespacedRayPolicy may have 16384"),
    ],
)
def test_a_typo_is_refused_at_apply(install, flags, change, message):
    manifest = team_policy(labelling("one"), namespace="default") | change
    result = install.plane.kubectl("apply", *flags, "-f-", stdin=manifest, check=False)
    assert result.returncode and message in result.stderr


def test_a_null_that_would_widen_a_policy_is_refused(plane):
    manifest = policy(labelling("one"), match={"namespaces": None})
    for command in (["create"], ["apply", "--server-side"], ["apply"]):
        assert "has no value" in plane.kubectl(*command, "-f-", stdin=manifest, check=False).stderr, command


def test_a_namespace_holds_twenty_policies(plane, team):
    for index in range(19):
        team.api.create(team.policy(labelling("a", f"key{index}"), f"p{index}"))
    ready(plane, team.policy(labelling("a")))
    with pytest.raises(api.Refused, match="already has 20 policies"):
        team.api.create(team.policy(labelling("a"), "one-more"))


def test_a_file_wins_a_clash_and_the_resource_says_so(plane, team):
    manifest = policy(CAP % 50, name="cap")
    assert "cap.yaml defines the same name" in plane.kubectl("apply", "-f-", stdin=manifest).stderr
    assert condition(plane, manifest)["reason"] == "NameClash"
    assert outcome(plane, team.namespace) == (None, 8)


def test_kubectl_explains_the_fields(install):
    explained = install.plane.kubectl("explain", "namespacedraypolicy.spec.enforce.groups.select").stdout
    assert "Group names, as globs" in explained


def test_a_broken_edit_of_the_config_map_is_refused_with_file_and_line(install):
    config_map = f"/api/v1/namespaces/{webhooks.NAMESPACE}/configmaps/raypolicy-policies"
    with pytest.raises(api.Refused, match=r"new.yaml:6: spec.defualts: unknown field; did you mean defaults"):
        install.plane.api.patch(config_map, {"data": {"new.yaml": yaml.safe_dump(policy("defualts: {}"))}})


def test_replicas_that_start_beside_broken_policies_serve_the_last_good_ones(install, plane, team):
    ready(plane, team.policy(labelling("good")))
    before = revisions(install)
    without_the_check(plane, team.policy({"defualts": {}}))
    assert condition(plane, team.policy({}))["message"].startswith("Its last good version stays in force")
    assert plane.api.find(LAST_GOOD)
    harness.mount(install.policies, {"cap.yaml": FILES["cap.yaml"].replace("atMost", "atMots")})
    try:
        restart(install)
        assert outcome(plane, team.namespace) == ("good", 8)
        assert revisions(install) == before
        for replica in install.replicas:
            assert harness.metric(replica, "raypolicy_policy_reload_failing") == 1
        reports = plane.api.get(REPORTS)["metadata"]["annotations"].values()
        assert ["cap stays in force in its last good version" in each for each in reports] == [True, True]
    finally:
        harness.mount(install.policies, FILES)


def test_with_no_last_good_version_a_broken_limit_halts_an_upgrade_and_else_denies(install, plane, team):
    """It runs last, since it leaves one replica that serves a broken file."""
    mine = team.api.create(team.policy(labelling("a")))
    for replica in install.replicas:
        replica.stop()
    install.replicas.clear()
    assert team.kubectl("apply", "-f-", stdin=team.policy(labelling("b")), check=False).returncode
    plane.api.patch(mine, {"metadata": {"labels": {"only": "metadata"}}})
    plane.api.delete(mine)
    plane.api.delete(plane.api.create(policy(labelling("a"))))
    plane.api.delete(LAST_GOOD)
    labels = yaml.safe_dump(policy(labelling("file"), name="labels"))
    harness.mount(
        install.policies, {"cap.yaml": FILES["cap.yaml"].replace("atMost", "atMots"), "more.yaml": labels}
    )
    earlier = {
        "holderIdentity": "earlier_1",
        "leaseDurationSeconds": 3600,
        "renewTime": "2100-01-01T00:00:00.000000Z",
    }
    plane.api.patch(LEASE, {"spec": earlier})

    with ThreadPoolExecutor(1) as pool:
        count = len(install.started)
        starting = pool.submit(install.add_replicas, 1)
        replica = processes.wait_for(lambda: install.started[count:], "the replica")[0]
        replica.wait_until(
            lambda: "as long as earlier serves" in webhooks.get(replica.metrics_port, "/readyz")[1]
        )
        plane.api.delete(LEASE)
        starting.result()

    with pytest.raises(api.Refused, match=r"policy cap: .* no last good version: .*cap.yaml:\d+"):
        admitted(plane, team.namespace)
    assert outcome(plane, plane.namespace()) == ("file", 100)
    assert install.events(webhooks.NAMESPACE, "PolicyFailsClosed")
