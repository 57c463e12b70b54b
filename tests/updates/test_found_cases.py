"""The faults that the state machine has found, each as its smallest example."""

import json

import pytest

from tests.builders import (
    admit,
    changed,
    cluster,
    container,
    engine,
    group,
    head,
    pod_spec,
    service,
    stored,
    worker,
)
from webhook.documents.names import LAST_APPLIED

SKIP = "metadata: {annotations: {raypolicy.io/skip: '*'}}"
TIED = engine("defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone}]}")
COSTED = engine("defaults: {groups: [{labels: {cost: '${labels:team|none}'}}]}")


def applied(manifest, live, *, client_side=True):
    """Return what an apply sends, for a manifest that leaves none of the live object's own fields out."""
    annotations = live["metadata"]["annotations"] | (
        {LAST_APPLIED: json.dumps(manifest)} if client_side else {}
    )
    return changed(manifest, {"metadata": {"annotations": annotations}})


class TestAManifestThatHoldsOurValue:
    @staticmethod
    def zoned(label, selector=None):
        return group(
            change={"labels": {"zone": label}}, pod={"nodeSelector": selector and {"zone": selector}}
        )

    @pytest.mark.parametrize("send", [lambda manifest, _: manifest, applied], ids=["replace", "apply"])
    def test_it_is_not_derived_again_only_to_be_changed_back(self, send):
        old, manifest = stored(TIED, cluster(self.zoned("a"))), cluster(self.zoned("b", "a"))
        once = stored(TIED, send(manifest, old), old)
        assert pod_spec(worker(once))["nodeSelector"] == {"zone": "a"}
        assert stored(TIED, send(manifest, once), once) == once

    def test_nor_where_the_manifest_has_an_older_record_too(self):
        manifest = stored(COSTED, cluster())
        live = stored(
            COSTED, changed(manifest, "metadata: {annotations: {raypolicy.io/refresh: now}}"), manifest
        )
        edited = changed(manifest, "metadata: {labels: {team: x}}")
        assert worker(stored(COSTED, edited, live))["labels"] == {"cost": "none"}

    def test_a_key_of_the_scheduler_that_it_leaves_stays_too(self):
        old = stored(engine("defaults: {scheduler: {name: volcano, queue: q}}"), cluster())
        queue = {"annotations": {"scheduling.volcano.sh/queue-name": "q"}}
        manifest = cluster(group(change={"template": {"metadata": queue}}, pod="schedulerName: other"))
        once = stored(engine(), applied(manifest, old, client_side=False), old)
        assert worker(once)["template"]["metadata"] == queue

    def test_it_is_not_dropped_by_a_guard_only_to_come_back(self):
        using = engine("defaults: {groups: [{maxReplicas: 2}]}")
        old = stored(using, cluster())
        manifest = cluster(group(change="{minReplicas: 3, maxReplicas: 2}"))
        assert worker(stored(using, applied(manifest, old), old))["maxReplicas"] == 2

    def test_a_server_side_apply_shows_by_the_values_that_it_lacks(self):
        old = stored(COSTED, cluster(group("a"), group("b"), metadata="labels: {team: x}"))
        manifest = cluster(group("a", "labels: {cost: x}"), group("b"), metadata="labels: {team: y}")
        result = stored(COSTED, applied(manifest, old, client_side=False), old)
        assert [each["labels"]["cost"] for each in result["spec"]["workerGroupSpecs"]] == ["x", "y"]

    def test_a_field_that_v1alpha1_lacks_is_in_no_manifest_of_that_version(self):
        using = engine("defaults: {groups: [{resources: {custom: '1'}}]}")
        manifest = cluster(group(change="rayStartParams: {num-cpus: '1'}")) | {
            "apiVersion": "ray.io/v1alpha1"
        }
        assert "resources" not in worker(admit(using, manifest, stored(using, cluster())).object)

    def test_it_is_found_inside_a_parent(self):
        queued = "labels: {kueue.x-k8s.io/queue-name: q}"
        old = stored(TIED, service(cluster(self.zoned("a")), queued))
        result = stored(TIED, applied(service(cluster(self.zoned("b", "a")), queued), old), old)
        assert pod_spec(result["spec"]["rayClusterConfig"]["workerGroupSpecs"][0])["nodeSelector"] == {
            "zone": "a"
        }

    @pytest.mark.parametrize(
        "copy",
        [json.dumps(cluster()), "{", "[]", '{"spec": {"workerGroupSpecs": [1]}}', "[" * 100_000],
        ids=["without it", "cut short", "a list", "mistyped", "deep"],
    )
    def test_an_edit_of_the_live_object_still_derives_it_again(self, copy):
        old = stored(TIED, cluster(self.zoned("a"), metadata={"annotations": {LAST_APPLIED: copy}}))
        result = stored(TIED, changed(old, "spec: {workerGroupSpecs: {0: {labels: {zone: b}}}}"), old)
        assert pod_spec(worker(result))["nodeSelector"] == {"zone": "b"}


class TestOnlyAnUpdateThatChangesASourceDerivesAgain:
    @pytest.mark.parametrize("labels", ["{team: y}", "null"])
    def test_not_one_that_follows_an_edit_made_while_we_were_off(self, labels):
        old = changed(
            stored(COSTED, cluster(metadata="labels: {team: x}")), f"metadata: {{labels: {labels}}}"
        )
        result = admit(COSTED, changed(old, "metadata: {annotations: {note: n}}"), old)
        assert (result.object["spec"], result.warnings) == (old["spec"], [])
        later = stored(COSTED, changed(result.object, "metadata: {labels: {team: z}}"), result.object)
        assert worker(later)["labels"] == {"cost": "z"}

    def test_not_a_skip_that_makes_our_label_the_authors(self):
        using = engine(
            "defaults: {metadata: {labels: {team: x}}, scheduler: {name: volcano, queue: '${labels:team|q}'}}"
        )
        old = stored(using, cluster())
        assert stored(using, changed(old, SKIP), old)["spec"] == old["spec"]

    def test_a_gang_keeps_one_queue_when_its_source_is_deleted(self):
        using = engine("defaults: {scheduler: {name: kai-scheduler, queue: '${labels:team|q}'}}")
        old = stored(using, cluster(metadata="labels: {team: x}"))
        sent = changed(old, {"metadata": {"labels": {"team": None}}, "spec": {"workerGroupSpecs": [group()]}})
        result = stored(using, sent, old)
        assert head(result)["template"]["metadata"] == worker(result)["template"]["metadata"]
        assert result["spec"] == old["spec"]

    def test_deleting_a_label_of_ours_deletes_no_source(self):
        using = engine(
            "defaults: {metadata: {labels: {team: x}}, groups: [{labels: {cost: '${labels:team|none}'}}]}"
        )
        old = stored(using, cluster())
        assert stored(using, changed(old, "metadata: {labels: null}"), old) == old


def test_a_sidecar_that_was_moved_to_the_front_while_we_were_off_is_not_put_back_there():
    using = engine("defaults: {groups: [{template: {spec: {containers: [{name: log, image: log}]}}}]}")
    old = stored(using, cluster())
    pod_spec(worker(old))["containers"].reverse()
    assert pod_spec(worker(stored(using, cluster(), old)))["containers"][0]["name"] == "ray"


@pytest.mark.parametrize("earlier", ["enforce", "defaults"])
def test_skip_leaves_an_enforced_scheduler_all_of_its_keys(earlier):
    using = engine("enforce: {scheduler: {name: yunikorn}}")
    old = stored(engine({earlier: {"scheduler": {"name": "yunikorn"}}}), cluster())
    assert stored(using, changed(cluster(), SKIP), old)["spec"] == old["spec"]


def test_a_restored_cluster_keeps_the_scheduler_that_overrode_its_authors():
    manifest = cluster(group(pod="schedulerName: own"), head=group(None, pod="schedulerName: own"))
    backup = stored(engine("enforce: {scheduler: {name: volcano}}"), manifest)
    assert stored(engine(), manifest, stored(engine(), backup))["spec"] == backup["spec"]


def test_a_restore_keeps_a_value_that_a_stronger_default_of_today_would_replace():
    backup = stored(TIED, cluster(group(change="labels: {zone: a}")))
    tie = {"rayLabel": "zone", "nodeLabel": "zone"}
    today = engine(
        *({"defaults": {"labelSelectors": [each]}} for each in (tie | {"values": {"a": "b"}}, tie))
    )
    assert stored(today, backup)["spec"] == backup["spec"]


def test_a_restore_keeps_what_was_enforced_although_a_guard_would_stop_it_as_a_default():
    body = {"spec": {"enableInTreeAutoscaling": True}}
    backup = stored(engine({"enforce": body}), cluster())
    assert "enableInTreeAutoscaling" not in stored(engine({"defaults": body}), cluster())["spec"]
    assert stored(engine({"defaults": body}), backup)["spec"] == backup["spec"]


def test_an_old_record_in_a_manifest_does_not_cost_us_a_tied_value():
    manifest = stored(engine("defaults: {groups: [{labels: {zone: a}}]}"), cluster())
    old = stored(TIED, cluster(group(change="labels: {zone: a}"), head=group(None, "labels: {zone: a}")))
    sent = changed(old, {"metadata": manifest["metadata"]})
    assert stored(engine(), sent, old) == old


def test_a_label_that_was_overridden_and_then_dropped_no_longer_matches():
    team = "enforce: {metadata: {labels: {team: ours}}}"
    old = stored(engine(team), cluster(metadata="labels: {team: own}"))
    dropped = stored(engine(team), cluster(), old)
    today = engine(
        team, "{match: {selector: {matchLabels: {team: own}}}, defaults: {groups: [{maxReplicas: 3}]}}"
    )
    refreshed = stored(
        today, changed(dropped, "metadata: {annotations: {raypolicy.io/refresh: now}}"), dropped
    )
    assert refreshed["spec"] == dropped["spec"]


def test_a_cluster_that_has_a_token_already_gets_nothing_more_for_it():
    manifest = cluster(spec="authOptions: {mode: token}")
    old = stored(engine(), manifest)
    assert stored(engine("enforce: {spec: {authOptions: {mode: token}}}"), manifest, old) == old


def test_an_enforced_sidecar_never_takes_the_ray_containers_place():
    sidecar = {"name": "log", "image": "log"}
    using = engine({"enforce": {"groups": [{"template": {"spec": {"containers": [sidecar]}}}]}})
    old = stored(using, cluster(group(pod={"containers": [sidecar, container()]})))
    assert [each["name"] for each in pod_spec(worker(stored(using, cluster(), old)))["containers"]] == [
        "ray",
        "log",
    ]


def test_a_restore_keeps_its_scheduler_where_todays_would_refuse_the_cluster():
    manifest = cluster(group(change="minReplicas: 1"))
    today = engine("defaults: {scheduler: {name: kai-scheduler, queue: q}}")
    assert "schedulerName" not in pod_spec(head(stored(today, manifest)))
    backup = stored(engine("defaults: {scheduler: {name: volcano}}"), manifest)
    assert stored(today, backup)["spec"] == backup["spec"]


class TestASourceThatWasEditedWhileWeWereOff:
    COMPUTED = engine(
        "defaults: {groups: [{rayStartParams: {num-cpus: {cel: 'string(group.maxReplicas)'}}}]}"
    )
    VERSIONED = engine("defaults: {groups: [{template: {metadata: {labels: {ray: '${rayVersion}'}}}}]}")

    @pytest.fixture(params=["tie", "deleted tie", "cel", "version"])
    def live(self, request):
        using = {"cel": self.COMPUTED, "version": self.VERSIONED}.get(request.param, TIED)
        old = stored(using, cluster(group(change="{labels: {zone: a}, maxReplicas: 1, minReplicas: 0}")))
        worker(old).update(labels={} if request.param == "deleted tie" else {"zone": "b"}, maxReplicas=0)
        pod_spec(head(old))["containers"][0]["image"] = "rayproject/ray:2.57.0"
        return using, old

    def test_an_unrelated_update_derives_nothing_again(self, live):
        using, old = live
        noted = changed(old, "metadata: {annotations: {note: x}}")
        assert stored(using, noted, old) == noted

    def test_an_update_that_changes_it_once_more_does(self):
        old = stored(TIED, cluster(group(change="labels: {zone: a}")))
        worker(old)["labels"]["zone"] = "b"
        result = stored(TIED, cluster(group(change="labels: {zone: c}")), old)
        assert pod_spec(worker(result))["nodeSelector"] == {"zone": "c"}


def test_an_enforced_sidecar_that_was_first_and_is_then_deleted_comes_back_whole_in_one_call():
    using = engine(
        "enforce: {groups: [{template: {spec: {containers: "
        "[{name: log, image: log, resources: {limits: {memory: {atMost: 1Gi}}}}]}}}]}"
    )
    greedy = container("log") | {"resources": {"requests": {"memory": "2Gi"}}}
    old = stored(using, cluster(group(pod={"containers": [greedy, container("ray")]})))
    once = stored(using, cluster(), old)
    assert [each["name"] for each in pod_spec(worker(once))["containers"]] == ["ray", "log"]
    assert stored(using, once, old)["spec"] == once["spec"]


def test_a_restore_derives_nothing_again_but_a_copy_does():
    live = changed(stored(COSTED, cluster(metadata="labels: {team: x}")), "metadata: {labels: {team: y}}")
    assert worker(stored(COSTED, live))["labels"] == {"cost": "x"}
    assert worker(stored(COSTED, changed(live, "metadata: {name: copy}")))["labels"] == {"cost": "y"}


@pytest.mark.parametrize(("previous", "expected"), [(8, 50), (50, 8)], ids=["typed", "never typed"])
def test_an_author_who_typed_a_cap_can_go_back_to_their_value_once_it_is_lifted(previous, expected):
    wanted, before = (cluster(group(change={"maxReplicas": most})) for most in (50, previous))
    live = stored(engine("enforce: {groups: [{maxReplicas: {atMost: 8}}]}"), wanted)
    live["metadata"]["annotations"][LAST_APPLIED] = json.dumps(before)
    edited = changed(wanted, "metadata: {labels: {a: b}}")
    assert worker(stored(engine(), applied(edited, live), live))["maxReplicas"] == expected


def test_a_removal_is_no_sign_that_the_live_objects_values_were_typed():
    using = engine(
        "defaults: {groups: [{labels: {cost: '${labels:team}'}}]}",
        "enforce: {groups: [{template: {spec: {nodeSelector: {pool: {absent: true}}}}}]}",
    )
    live = stored(using, cluster(group(pod={"nodeSelector": {"pool": "a"}}), metadata="labels: {team: x}"))
    edited = changed(live, "metadata: {labels: {team: y}}")
    assert worker(stored(using, edited, live))["labels"] == {"cost": "y"}


class TestARefreshThatWithdrawsWhatIsNeeded:
    REFRESH = "metadata: {annotations: {raypolicy.io/refresh: now}}"

    def test_a_volume_that_enforce_now_mounts_is_kept_and_nothing_is_denied(self):
        live = stored(
            engine("defaults: {groups: [{template: {spec: {volumes: [{name: v, emptyDir: {}}]}}}]}"),
            cluster(),
        )
        today = engine("enforce: {groups: [{rayContainer: {volumeMounts: [{name: v, mountPath: /v}]}}]}")
        result = admit(today, changed(live, self.REFRESH), live)
        assert result.denial is None
        assert pod_spec(worker(result.object))["volumes"] == [{"name": "v", "emptyDir": {}}]

    def test_a_security_context_that_the_namespaces_level_asks_for_is_kept(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        earlier = engine("""
            defaults:
              groups:
                - labels: {old: x}
                  template:
                    spec: {securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}
                  rayContainer:
                    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        """)
        live = admit(earlier, cluster(), labels=labels).object
        result = admit(engine(), changed(live, self.REFRESH), live, labels=labels)
        assert [pod_spec(each(result.object)) for each in (head, worker)] == [
            pod_spec(each(live)) for each in (head, worker)
        ]
        assert "labels" not in worker(result.object)
        assert any("Pod Security" in each for each in result.outcome.warnings)


@pytest.mark.parametrize("own", [None, [{"name": "own"}]])
def test_a_restored_list_keeps_its_earlier_items_beside_todays(own):
    def adding(name):
        return engine(
            {"defaults": {"groups": [{"template": {"spec": {"dnsConfig": {"options": [{"name": name}]}}}}]}}
        )

    manifest, today = cluster(group(pod={"dnsConfig": own and {"options": own}})), adding("new")
    restored = stored(today, stored(adding("old"), manifest))
    assert pod_spec(worker(restored))["dnsConfig"]["options"] == [
        *(own or ()),
        {"name": "old"},
        {"name": "new"},
    ]
    assert stored(today, manifest, restored)["spec"] == restored["spec"]


def test_an_item_of_ours_that_the_author_typed_stays_out_once_enforce_has_removed_it():
    options = "groups: [{template: {spec: {dnsConfig: {options: [{name: a, %s}]}}}}]"
    manifest = cluster(group(pod="dnsConfig: {options: [{name: a, value: '1'}]}"), metadata="labels: {b: c}")
    removing = engine(
        "{match: {selector: {matchLabels: {b: c}}}, enforce: {%s}}" % (options % "absent: true")
    )
    live = stored(engine("defaults: {%s}" % (options % "value: '1'")), cluster())
    live = stored(removing, manifest, stored(removing, manifest, live))
    assert pod_spec(worker(stored(engine(), manifest, live)))["dnsConfig"]["options"] == []


def test_an_old_record_in_a_manifest_does_not_bring_a_running_group_under_todays_tie():
    manifest = stored(TIED, cluster(group(pod={"nodeSelector": {"zone": "a"}})))
    empty = json.dumps({"version": 1, "for": "ml/train", "sets": []})
    live = changed(manifest, {"metadata": {"annotations": {"raypolicy.io/applied": empty}}})
    today = engine("defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone, tolerations: [{key: z}]}]}")
    assert stored(today, manifest, live)["spec"] == live["spec"]


def test_a_restored_label_whose_node_selector_was_deleted_while_we_were_off_is_put_back():
    backup = stored(TIED, cluster(group(pod={"nodeSelector": {"zone": "a"}})))
    del pod_spec(worker(backup))["nodeSelector"]
    restored = stored(TIED, backup)
    assert stored(TIED, cluster(), restored)["spec"] == restored["spec"]


def test_a_toleration_that_todays_tie_adds_for_a_restored_label_is_put_back():
    manifest = cluster(group(pod={"nodeSelector": {"zone": "a"}}))
    today = engine(
        "defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone, values: {a: b, b: a}}]}",
        "defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone, tolerations: [{key: z}]}]}",
    )
    restored = stored(today, stored(TIED, manifest))
    assert pod_spec(worker(restored))["tolerations"] == [{"key": "z"}]
    assert stored(today, manifest, restored)["spec"] == restored["spec"]


def test_a_list_that_enforce_emptied_at_a_restore_stays_as_stored():
    def options(section, item):
        return engine({section: {"groups": [{"template": {"spec": {"dnsConfig": {"options": [item]}}}}]}})

    backup = stored(options("defaults", {"name": "a"}), cluster())
    restored = stored(options("enforce", {"name": "a", "absent": True}), backup)
    assert stored(options("enforce", {"name": "b"}), cluster(), restored)["spec"] == restored["spec"]


def test_tied_values_from_several_restores_all_go_back():
    live = stored(engine("defaults: {groups: [{template: {spec: {nodeSelector: {zone: a}}}}]}"), cluster())
    tolerating = engine(
        "defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone, tolerations: [{key: z}]}]}"
    )
    for using in (TIED, engine(), tolerating, engine()):
        live = stored(using, live)
    assert pod_spec(worker(live))["tolerations"] == [{"key": "z"}]
    assert stored(engine(), cluster(), live)["spec"] == live["spec"]


def test_an_old_record_in_a_manifest_does_not_let_a_guard_drop_a_typed_label():
    swapped = "defaults: {labelSelectors: [{rayLabel: zone, nodeLabel: zone, values: {a: b}}]}"
    plain = "enforce: {labelSelectors: [{rayLabel: zone, nodeLabel: zone}]}"
    manifest = stored(engine(swapped), cluster(group(pod={"nodeSelector": {"zone": "b"}})))
    live = stored(
        engine(swapped), changed(manifest, "metadata: {annotations: {raypolicy.io/refresh: now}}"), manifest
    )
    today = engine(swapped, f"{{match: {{selector: {{matchLabels: {{team: x}}}}}}, {plain}}}")
    edited = changed(manifest, "metadata: {labels: {team: x}}")
    worker(edited)["maxReplicas"] = 7
    result = stored(today, edited, live)
    assert worker(result)["labels"] == {"zone": "a"}
