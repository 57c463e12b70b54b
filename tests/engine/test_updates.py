import copy
import json

import jsonpatch
import pytest

from tests.builders import (
    RECORD,
    admit,
    autoscaled,
    changed,
    child_of,
    cluster,
    container,
    engine,
    group,
    head,
    job,
    pod_spec,
    policy,
    ray,
    service,
    stored,
    worker,
)
from webhook import records
from webhook.engine import KUEUE_USER, Request
from webhook.workloads.namespaces import Namespace

REFRESH = "metadata: {annotations: {raypolicy.io/refresh: now}}"


def pool(name, section="defaults"):
    selector = {"template": {"spec": {"nodeSelector": {"pool": name}}}, "select": {"role": "worker"}}
    return engine({section: {"groups": [selector]}})


def pools(document):
    groups = document["spec"]["workerGroupSpecs"]
    return {each["groupName"]: pod_spec(each).get("nodeSelector", {}).get("pool") for each in groups}


def edited(old, change):
    """Change the first worker group of a stored cluster, as `kubectl edit` would."""
    return changed(old, {"spec": {"workerGroupSpecs": {0: changed({}, change)}}})


def cap(most, **more):
    return engine(policy({"enforce": {"groups": [{"maxReplicas": {"atMost": most}}]}}, **more))


@pytest.mark.parametrize("section", ["defaults", "enforce"])
@pytest.mark.parametrize("today", [pool("new"), pool("new", "enforce"), engine()])
def test_a_reapply_gets_the_earlier_value_whatever_the_policy_is_now(section, today):
    old = stored(pool("old", section), cluster())
    assert stored(today, cluster(), old) == old


def test_groups_keep_their_own_values_and_a_new_one_gets_todays():
    first = stored(pool("1"), cluster(group("a"), group("gone")))
    second = stored(pool("2"), cluster(group("b"), group("a"), group("gone")), first)
    third = stored(pool("3"), cluster(group("a"), group("c"), group("b")), second)
    assert pools(third) == {"a": "1", "c": "3", "b": "2"}


def test_a_cluster_that_was_never_patched_gets_no_defaults():
    old = stored(engine(), cluster(group("a")))
    assert admit(pool("new"), cluster(group("a"), group("b")), old).outcome.patch == []


def test_a_value_that_the_author_changes_is_theirs_from_then_on():
    old = stored(pool("ours"), cluster())
    own = stored(pool("ours"), edited(old, "template: {spec: {nodeSelector: {pool: theirs}}}"), old)
    assert pools(stored(pool("new"), changed(own, REFRESH), own)) == {"workers": "theirs"}


def test_refresh_replaces_what_was_injected_and_is_removed():
    old = stored(engine("defaults: {groups: [{maxReplicas: 3}], metadata: {labels: {a: b}}}"), cluster())
    result = stored(pool("new"), changed(old, REFRESH), old)
    assert result["spec"] == stored(pool("new"), cluster())["spec"]
    assert "labels" not in result["metadata"]
    assert list(result["metadata"]["annotations"]) == [RECORD]
    assert stored(pool("newer"), cluster(), result) == result


def test_refresh_adopts_a_cluster_that_was_never_patched():
    old = stored(engine(), cluster())
    assert pools(stored(pool("new"), changed(old, REFRESH), old)) == {"workers": "new"}


@pytest.mark.parametrize("today, refreshed, applied", [(engine(), 4, 9), (cap(6), 4, 6), (cap(3), 3, 3)])
def test_refresh_never_revives_what_enforce_overrode_and_the_next_apply_is_judged_afresh(
    today, refreshed, applied
):
    manifest = cluster(group(change="maxReplicas: 9"))
    old = stored(cap(4), manifest)
    result = stored(today, changed(old, REFRESH), old)
    assert worker(result)["maxReplicas"] == refreshed
    assert worker(stored(today, manifest, result))["maxReplicas"] == applied


@pytest.mark.parametrize(
    "enforce, image",
    [
        ("imageMirrors: {rayproject/: a.io/}", "rayproject/ray:2.56.0"),
        ("groups: [{rayContainer: {image: 'a.io/ray:2.56.0'}}]", "a.io/ray:2.56.0"),
    ],
)
def test_refresh_derives_only_a_mirrored_image_again(enforce, image):
    old = stored(engine(f"enforce: {{{enforce}}}"), cluster())
    assert ray(worker(stored(engine(), changed(old, REFRESH), old)))["image"] == image


def test_refresh_keeps_a_value_that_the_authors_own_depend_on():
    using = engine("defaults: {groups: [{template: {spec: {volumes: [{name: v, emptyDir: {}}]}}}]}")
    old = stored(using, cluster(group(ray="volumeMounts: [{name: v, mountPath: /v}]")))
    result = admit(engine(), changed(old, REFRESH), old)
    assert [bool(pod_spec(each(result.object)).get("volumes")) for each in (head, worker)] == [False, True]
    assert result.warnings[0].endswith("kept, because a container mounts a volume that the pod would lack")


class TestSkip:
    SKIP = "metadata: {annotations: {raypolicy.io/skip: p}}"

    def test_it_stops_putting_values_back(self):
        old = stored(pool("ours"), cluster())
        assert pools(stored(pool("ours"), changed(cluster(), self.SKIP), old)) == {"workers": None}

    def test_a_value_that_the_request_carries_stays_until_it_is_left_out_or_refreshed(self):
        old = stored(pool("ours"), cluster())
        skipping = stored(pool("ours"), changed(old, self.SKIP), old)
        assert pools(skipping) == {"workers": "ours"}
        for sent in (changed(cluster(), self.SKIP), changed(skipping, REFRESH)):
            assert pools(stored(pool("ours"), sent, skipping)) == {"workers": None}

    def test_a_scheduler_that_the_head_still_names_stays_whole(self):
        using = engine("defaults: {scheduler: {name: volcano}}")
        old = stored(using, cluster())
        sent = changed(changed(old, self.SKIP), {"spec": {"workerGroupSpecs": [group()]}})
        result = admit(using, sent, old)
        assert result.object["spec"] == old["spec"]
        assert "refresh=now takes it out" in result.warnings[0]


def test_a_tied_label_that_moves_to_the_other_side_changes_nothing():
    using = engine("defaults: {labelSelectors: [{rayLabel: arch, nodeLabel: arch}]}")
    old = stored(using, cluster(group(change="labels: {arch: arm}")))
    moved = cluster(group(pod="nodeSelector: {arch: arm}"))
    result = stored(using, moved, old)
    assert result["spec"] == old["spec"]
    assert stored(using, moved, result) == result


@pytest.mark.parametrize("value", ["${labels:team}", "${labels:team|none}"])
def test_a_value_whose_source_is_deleted_becomes_the_authors(value):
    using = engine({"defaults": {"groups": [{"rayStartParams": {"node-name": value}}]}})
    old = stored(using, cluster(metadata="labels: {team: a}"))
    result = stored(using, changed(old, "metadata: {labels: null}"), old)
    assert result["spec"] == old["spec"]
    assert stored(using, changed(result, REFRESH), result)["spec"] == old["spec"]


def test_a_volume_that_was_swapped_while_we_were_off_is_the_authors():
    using = engine("defaults: {groups: [{template: {spec: {volumes: [{name: v, emptyDir: {}}]}}}]}")
    claim = "template: {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}"
    old = edited(stored(using, cluster()), claim)
    assert stored(using, changed(old, "metadata: {labels: {a: b}}"), old)["spec"] == old["spec"]


@pytest.mark.parametrize("carried", [True, False])
def test_values_stay_with_their_containers_when_those_change_places(carried):
    def using(value):
        every = {"name": "*", "env": [{"name": "A", "value": value}]}
        return engine({"defaults": {"groups": [{"template": {"spec": {"containers": [every]}}}]}})

    manifest = cluster(group(pod={"containers": [container("a"), container("b")]}))
    old = stored(using("old"), manifest)
    sent = copy.deepcopy(old if carried else manifest)
    pod_spec(worker(sent))["containers"].reverse()
    result = stored(using("new"), sent, old)
    assert pod_spec(worker(result))["containers"] == pod_spec(worker(old))["containers"][::-1]


def test_an_update_through_v1alpha1_keeps_the_newer_fields_whoever_wrote_them():
    using = engine("enforce: {spec: {authOptions: {mode: token}}}")
    old = stored(using, cluster(group(change="numOfHosts: 4"), spec="rayVersion: 2.56.0"))
    sent = changed(
        cluster(group(change="maxReplicas: 5"), spec="rayVersion: 2.56.0"), "apiVersion: ray.io/v1alpha1"
    )
    result = jsonpatch.apply_patch(sent, using.decide(Request(sent, Namespace("ml"), old)).patch)
    assert (result["spec"]["authOptions"], worker(result)["numOfHosts"]) == ({"mode": "token"}, 4)


def test_what_is_put_back_passes_the_guards():
    using = engine("defaults: {groups: [{maxReplicas: 4}]}")
    result = admit(using, cluster(group(change="minReplicas: 5")), stored(using, cluster()))
    assert worker(result.object)["maxReplicas"] == 2**31 - 1
    assert result.warnings[0].startswith("policy p: dropped spec.workerGroupSpecs[workers].maxReplicas")


def test_a_fault_that_is_stored_already_does_not_drop_a_value():
    using = engine("defaults: {groups: [{maxReplicas: 4}]}")
    old = edited(stored(using, cluster()), "replicas: 9")
    assert worker(stored(using, changed(old, "metadata: {labels: {a: b}}"), old))["maxReplicas"] == 4


def test_the_autoscalers_options_are_not_put_back_once_it_is_off_but_stay_where_they_are_sent():
    using = engine("defaults: {spec: {autoscalerOptions: {idleTimeoutSeconds: 5}}}")
    old, off = stored(using, autoscaled()), "spec: {enableInTreeAutoscaling: false}"
    assert "autoscalerOptions" not in stored(using, changed(cluster(), off), old)["spec"]
    kept = stored(using, changed(old, off), old)
    assert kept["spec"]["autoscalerOptions"] == {"idleTimeoutSeconds": 5}
    assert "autoscalerOptions" not in stored(using, changed(kept, REFRESH), kept)["spec"]


def test_gos_spelling_of_our_values_is_no_edit():
    using = engine("""
      defaults:
        groups:
          - template:
              spec:
                containers:
                  - {name: a, image: a, ports: [{containerPort: 1}], env: [{name: EMPTY, value: ""}]}
                  - {name: b, image: b, resources: {limits: {memory: 4096Mi}}}
    """)
    old = stored(using, cluster())
    respelt = copy.deepcopy(old)
    _, first, second = pod_spec(worker(respelt))["containers"]
    first.update(resources={}, ports=[{"containerPort": 1, "protocol": "TCP"}], env=[{"name": "EMPTY"}])
    second["resources"]["limits"]["memory"] = "4Gi"
    assert admit(engine(), respelt, old).outcome.patch == []
    containers = pod_spec(worker(stored(engine(), cluster(), respelt)))["containers"]
    assert containers[1:] == [{key: value for key, value in first.items() if key != "resources"}, second]


def test_items_go_back_where_they_were():
    using = engine("defaults: {groups: [{rayContainer: {env: [{name: OURS}]}}]}")
    first = stored(using, cluster(group(ray="env: [{name: A}]")))
    second = copy.deepcopy(first)
    ray(worker(second))["env"].append({"name": "B"})
    second = stored(using, second, first)
    assert [each["name"] for each in ray(worker(second))["env"]] == ["A", "OURS", "B"]
    assert stored(using, cluster(group(ray="env: [{name: A}, {name: B}]")), second) == second


class TestDerivedValues:
    def using(self, prefix):
        value = prefix + "-${labels:team}-${namespaceLabels:tier}"
        return engine({"defaults": {"groups": [{"rayStartParams": {"node-name": value}}]}})

    def test_they_follow_the_authors_source_but_not_the_policy_or_the_namespace(self):
        old = stored(self.using("old"), cluster(metadata="labels: {team: a}"), labels={"tier": "1"})
        result = stored(
            self.using("new"), changed(old, "metadata: {labels: {team: b}}"), old, labels={"tier": "2"}
        )
        assert worker(result)["rayStartParams"] == {"node-name": "old-b-1"}

    def test_a_mirrored_image_is_mirrored_again_only_when_the_author_changes_it(self):
        first, second = (
            engine(f"enforce: {{imageMirrors: {{rayproject/: {to}/}}}}") for to in ("a.io", "b.io")
        )
        old = stored(first, cluster())
        assert stored(second, cluster(), old) == old
        result = stored(second, cluster(group(ray="image: rayproject/ray:2.57.0")), old)
        assert [ray(each(result))["image"] for each in (head, worker)] == [
            "a.io/ray:2.56.0",
            "b.io/ray:2.57.0",
        ]


class TestEnforce:
    BIG = cluster(group(change="maxReplicas: 50"))

    def test_it_leaves_alone_a_field_that_the_update_does_not_change(self):
        old = stored(engine(), self.BIG)
        assert admit(cap(4), changed(old, "metadata: {labels: {a: b}}"), old).outcome.patch == []

    def test_it_acts_on_a_field_that_the_update_changes(self):
        old = stored(engine(), self.BIG)
        assert worker(stored(cap(4), edited(old, "maxReplicas: 51"), old))["maxReplicas"] == 4

    def test_it_acts_on_a_field_that_the_update_removes(self):
        old = stored(cap(4), cluster(group(change="maxReplicas: 2")))
        assert worker(stored(cap(4), cluster(), old))["maxReplicas"] == 4

    def test_it_acts_on_a_new_group_of_a_cluster_that_was_never_patched(self):
        result = stored(cap(4), cluster(worker(self.BIG), group("new")), stored(engine(), self.BIG))
        assert [worker(result, index)["maxReplicas"] for index in (0, 1)] == [50, 4]

    def test_sending_an_overridden_value_again_gets_the_stored_one(self):
        old = stored(cap(4), self.BIG)
        assert stored(cap(8), self.BIG, old) == old
        assert admit(cap(8), self.BIG, old).warnings == [
            "policy p: an earlier enforce holds spec.workerGroupSpecs[workers].maxReplicas at 4 (sent 50); "
            "for today's policy, annotate raypolicy.io/refresh=now and apply again"
        ]

    def test_it_cannot_be_bypassed_by_matching_in_a_second_step(self):
        using = cap(4, match={"selector": {"matchLabels": {"team": "a"}}})
        old = stored(using, self.BIG)
        assert worker(stored(using, changed(old, "metadata: {labels: {team: a}}"), old))["maxReplicas"] == 4

    def test_it_cannot_be_bypassed_by_becoming_selected_in_a_second_step(self):
        using = engine("enforce: {groups: [{select: {resources: [nvidia.com/gpu]}, maxReplicas: 4}]}")
        with_gpu = cluster(group(change="maxReplicas: 50", ray="resources: {limits: {nvidia.com/gpu: 1}}"))
        assert worker(stored(using, with_gpu, stored(using, self.BIG)))["maxReplicas"] == 4

    def test_it_cannot_be_bypassed_by_adding_the_container_in_a_second_step(self):
        using = engine("enforce: {groups: [{rayContainer: {securityContext: {runAsNonRoot: true}}}]}")
        old = stored(using, cluster(group(pod={"containers": []})))
        assert ray(worker(stored(using, cluster(), old)))["securityContext"] == {"runAsNonRoot": True}

    def test_it_cannot_be_bypassed_by_tripping_a_guard(self):
        old = stored(cap(4), self.BIG)
        assert "minReplicas above" in admit(cap(4), edited(old, "minReplicas: 20"), old).denial

    def test_it_follows_a_source_that_the_author_changes(self):
        using = engine("enforce: {groups: [{rayStartParams: {node-name: '${labels:team}'}}]}")
        old = stored(engine(), cluster(metadata="labels: {team: a}"))
        result = stored(using, changed(old, "metadata: {labels: {team: b}}"), old)
        assert worker(result)["rayStartParams"] == {"node-name": "b"}


class TestUpdatesThatAreNotOurs:
    OLD = stored(engine("defaults: {groups: [{maxReplicas: 4}]}"), cluster())

    @pytest.mark.parametrize(
        "change",
        [
            "spec: {suspend: true}",
            "spec: {workerGroupSpecs: {0: {replicas: 9, scaleStrategy: {}}}}",
            "metadata: {finalizers: [a]}",
        ],
    )
    def test_scaling_suspending_and_finalizers_get_an_empty_patch(self, change):
        assert admit(cap(1), changed(self.OLD, change), self.OLD).outcome.patch == []

    def test_so_do_kueues_updates_and_those_of_an_object_being_deleted(self):
        assert admit(cap(1), cluster(), self.OLD, user=KUEUE_USER).outcome.patch == []
        assert admit(cap(1), cluster(metadata="deletionTimestamp: now"), self.OLD).outcome.patch == []


class TestRecords:
    def forged(self, document, *entries, scope="worker:workers"):
        text = json.dumps(
            {"version": 1, "for": "ml/train", "sets": [{"in": [scope], "entries": list(entries)}]}
        )
        return changed(document, {"metadata": {"annotations": {RECORD: text}}})

    def test_version_1_reads_as_it_was_stored(self):
        entries = [
            {"policy": "a", "path": ["maxReplicas"], "value": 4, "enforced": True, "was": 9},
            {"policy": "b", "path": ["rayStartParams", "g"], "template": "${group}"},
            {
                "policy": "b",
                "path": ["template", "spec", "containers", 0, "env", {"name": "A"}],
                "value": {"name": "A"},
            },
        ]
        holding = group(change="{maxReplicas: 4, rayStartParams: {g: workers}}", ray="env: [{name: A}]")
        old = self.forged(stored(engine(), cluster(holding)), *entries)
        assert stored(engine(), cluster(group(change="maxReplicas: 9")), old)["spec"] == old["spec"]
        assert records.read(old).policies() == ["a", "b"]

    def test_it_stays_small_at_200_groups(self):
        using = engine("""
          defaults:
            scheduler: {name: volcano, queue: q}
            groups:
              - rayContainer:
                  env: [{name: A, value: "${namespaceLabels:a}-${group}"}, {name: B, value: "${group}"}]
                template: {spec: {containers: [{name: log, image: log, args: [--some, --flags]}]}}
        """)
        document = cluster(*(group(f"group-{index}") for index in range(200)))
        old = stored(using, document, labels={"a": "b"})
        assert len(old["metadata"]["annotations"][RECORD]) < 8 * 1024
        assert stored(engine(), document, old) == old

    @pytest.mark.parametrize(
        "text",
        [
            "",
            "{",
            "[]",
            "deflate:AAAA",
            '{"version":1,"for":"","sets":[{"in":["head"],"entries":[1]}]}',
        ],
    )
    def test_a_damaged_one_does_no_harm(self, text):
        damage = {"metadata": {"annotations": {RECORD: text}}}
        old = stored(pool("ours"), cluster())
        assert stored(pool("ours"), changed(cluster(), damage)) == old
        assert stored(pool("new"), changed(cluster(), damage), old) == old
        assert stored(pool("ours"), cluster(), changed(old, damage)) == old

    def test_a_forged_one_hides_no_label_from_match(self):
        using = cap(4, match={"selector": {"matchLabels": {"team": "a"}}})
        claim = {"policy": "p", "path": ["metadata", "labels", "team"], "value": "a"}
        result = stored(using, self.forged(cluster(metadata="labels: {team: a}"), claim, scope="object"))
        assert (worker(result)["maxReplicas"], result["metadata"]["labels"]) == (4, {"team": "a"})

    @pytest.mark.parametrize("was", [{}, {"was": 2}, {"was": {"a": []}}])
    def test_a_forged_one_hides_no_value_from_enforce(self, was):
        claim = {"policy": "p", "path": ["maxReplicas"], "value": 50, "enforced": True} | was
        document, old = self.forged(TestEnforce.BIG, claim), stored(cap(4), cluster())
        assert worker(stored(cap(4), document))["maxReplicas"] == 4
        assert worker(stored(cap(4), document, old))["maxReplicas"] == 4

    def test_a_copy_keeps_an_edit_and_the_values_of_an_older_policy(self):
        live = stored(pool("old"), cluster(group("a"), group("b")))
        result = stored(pool("new"), edited(live, "template: {spec: {nodeSelector: {pool: edited}}}"))
        assert pools(result) == {"a": "edited", "b": "old"}
        assert pools(stored(pool("new"), cluster(group("a"), group("b")), result)) == {"a": None, "b": "old"}

    def test_a_restore_is_judged_by_todays_enforce(self):
        assert worker(stored(cap(2), stored(cap(4), TestEnforce.BIG)))["maxReplicas"] == 2

    def test_a_restored_cluster_keeps_its_scheduler(self):
        backup = stored(engine("defaults: {scheduler: {name: yunikorn}}"), cluster())
        restored = stored(engine(), backup)
        assert records.read(restored).scheduler == "yunikorn"
        assert stored(engine(), cluster(), restored)["spec"] == backup["spec"]

    def test_an_entry_forged_at_creation_hides_nothing_from_a_later_enforce(self):
        using = engine("enforce: {groups: [{select: {resources: [gpu]}, maxReplicas: {atMost: 4}}]}")
        claim = {"policy": "p", "path": ["resources", "gpu"], "value": "1"}
        old = stored(using, self.forged(cluster(group(change="resources: {gpu: '1'}")), claim))
        for sent in (edited(old, "maxReplicas: 50"), TestEnforce.BIG):
            assert worker(stored(using, sent, old))["maxReplicas"] == 4

    def test_what_a_later_release_wrote_is_left_as_it_is(self):
        old = stored(pool("ours"), cluster())
        record = json.loads(old["metadata"]["annotations"][RECORD]) | {"newKey": {"a": 1}}
        entries = record["sets"][0]["entries"]
        entries[0] |= {"role": "new-role", "newKey": 1}
        entries.append({"policy": "p", "path": ["rayStartParams", "a"], "template": "${newSource}"})
        for later in (record, {"version": 2, "anything": []}):
            old = changed(old, {"metadata": {"annotations": {RECORD: json.dumps(later)}}})
            result = stored(pool("ours"), cluster(), old)
            assert (result["spec"], json.loads(result["metadata"]["annotations"][RECORD])) == (
                old["spec"],
                later,
            )

    @pytest.mark.parametrize("scheduler", ["volcano", "yunikorn"])
    def test_a_copy_under_another_name_gets_a_gang_of_its_own(self, scheduler):
        using, rename = engine({"defaults": {"scheduler": {"name": scheduler}}}), "metadata: {name: copy}"
        assert stored(using, changed(stored(using, cluster()), rename)) == stored(
            using, changed(cluster(), rename)
        )

    def test_a_second_call_withdraws_what_another_webhook_has_made_invalid(self):
        using = engine("defaults: {spec: {autoscalerOptions: {version: v2, idleTimeoutSeconds: 5}}}")
        result = admit(
            using, edited(stored(using, autoscaled()), "template: {spec: {restartPolicy: Always}}")
        )
        assert result.object["spec"]["autoscalerOptions"] == {"idleTimeoutSeconds": 5}


class TestOwners:
    @pytest.mark.parametrize("parent", [job(), service()])
    def test_a_parent_is_left_as_written_and_its_cluster_gets_the_policy(self, parent):
        assert admit(pool("ours"), parent).outcome.patch == []
        assert pools(stored(pool("ours"), child_of(parent))) == {"workers": "ours"}

    def test_its_author_gets_the_warnings_and_the_denial(self):
        warnings = admit(cap(4), job(of=TestEnforce.BIG)).warnings
        assert warnings == [
            "policy p: enforce set spec.rayClusterSpec.workerGroupSpecs[workers].maxReplicas to 4 (was 50)"
        ]
        assert "minReplicas above" in admit(cap(4), job(of=cluster(group(change="minReplicas: 9")))).denial

    def test_a_running_service_that_predates_a_cap_can_still_be_updated(self):
        old = stored(engine(), service(of=cluster(group(change="minReplicas: 9"))))
        result = admit(cap(4), changed(old, "spec: {serveConfigV2: new}"), old)
        assert (result.denial, result.outcome.patch) == (None, [])
        assert "a new cluster would be denied" in result.warnings[0]

    def test_a_services_overwrite_changes_only_the_new_group(self):
        old = stored(pool("old"), child_of(service(of=cluster(group("a")))))
        result = stored(pool("new"), child_of(service(of=cluster(group("a"), group("b")))), old)
        assert pools(result) == {"a": "old", "b": "new"}


def test_a_refresh_on_a_parent_is_removed_so_that_its_cluster_never_inherits_it():
    old = stored(pool("old"), service())
    result = admit(pool("new"), changed(old, REFRESH), old)
    assert result.object == old
    assert "put it on the RayCluster" in result.warnings[0]


def test_too_many_values_on_groups_that_all_differ_are_refused_but_not_on_alike_ones():
    labels = {f"key-{number}": "value" for number in range(50)}
    using = engine({"enforce": {"groups": [{"labels": labels, "maxReplicas": {"atMost": 1}}]}})

    def denial(count, most):
        groups = (group(f"g{index}", {"maxReplicas": most(index)}) for index in range(count))
        return admit(using, cluster(*groups)).denial

    assert (denial(78, lambda index: index + 2), denial(100, lambda _: 2)) == (None, None)
    assert "more than 4000 values on groups that all differ" in denial(79, lambda index: index + 2)
