import json

import pytest

from tests.builders import (
    RECORD,
    admit,
    autoscaled,
    changed,
    child_of,
    cluster,
    engine,
    group,
    head,
    job,
    merged,
    pod,
    pod_of,
    pod_spec,
    policy,
    service,
    stored,
    worker,
)
from webhook import gangs

VOLCANO_GROUP, VOLCANO_QUEUE = "scheduling.k8s.io/group-name", "volcano.sh/queue-name"
KUEUE_QUEUE, ELASTIC = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/elastic-job"


def on(block, section="defaults", **environment):
    return engine(f"{section}: {{scheduler: {{{block}}}}}", **environment)


def keys(template):
    metadata = template.get("metadata", {})
    found = metadata.get("labels", {}) | metadata.get("annotations", {})
    return {key: value for key, value in found.items() if key != RECORD}


def names(document):
    groups = [head(document), *document["spec"]["workerGroupSpecs"]]
    return {pod_spec(each).get("schedulerName") for each in groups}


@pytest.mark.parametrize(
    ("block", "name", "on_cluster", "on_pods"),
    [
        (
            "name: volcano, queue: q, priorityClassName: high",
            "volcano",
            {VOLCANO_QUEUE: "q", "ray.io/priority-class-name": "high"},
            {
                VOLCANO_GROUP: "raypolicy-train",
                "volcano.sh/task-spec": "workers",
                "scheduling.volcano.sh/queue-name": "q",
            },
        ),
        (
            "name: volcano, queue: q, gang: false",
            "volcano",
            {VOLCANO_QUEUE: "q"},
            {"scheduling.volcano.sh/queue-name": "q"},
        ),
        (
            "name: scheduler-plugins",
            "scheduler-plugins-scheduler",
            {},
            {"scheduling.x-k8s.io/pod-group": "raypolicy-train"},
        ),
        ("name: scheduler-plugins, gang: false, schedulerName: mine", "mine", {}, {}),
        (
            "name: kai-scheduler, queue: q",
            "kai-scheduler",
            {"kai.scheduler/queue": "q"},
            {"kai.scheduler/queue": "q"},
        ),
        (
            "name: koordinator, queue: q",
            "koord-scheduler",
            {"quota.scheduling.koordinator.sh/name": "q"},
            {
                "quota.scheduling.koordinator.sh/name": "q",
                "gang.scheduling.koordinator.sh/name": "raypolicy-train",
                "gang.scheduling.koordinator.sh/min-available": "1",
            },
        ),
        ("name: custom, schedulerName: mine", "mine", {}, {}),
    ],
)
def test_each_scheduler_gets_its_own_keys(block, name, on_cluster, on_pods):
    result = stored(on(block), cluster())
    assert (names(result), keys(result), keys(worker(result)["template"])) == ({name}, on_cluster, on_pods)
    assert pod_spec(head(result)).get("priorityClassName") == ("high" if "high" in block else None)


def test_blocks_merge_unless_they_name_different_schedulers():
    def block(text, name, priority):
        return policy(f"defaults: {{scheduler: {{{text}}}}}", name, priority=priority)

    low, high = block("name: volcano, queue: q", "low", 0), block("name: kai-scheduler", "high", 1)
    assert keys(stored(engine(low, high), cluster())) == {}
    assert keys(stored(engine(low, block("queue: team", "high", 1)), cluster())) == {VOLCANO_QUEUE: "team"}


@pytest.mark.parametrize("other", ["yunikorn", "default-scheduler"])
def test_an_authors_scheduler_in_any_template_skips_the_default_whole(other):
    document = cluster(group("a"), group("b", pod={"schedulerName": other}))
    result = admit(on("name: volcano, queue: q"), document)
    assert result.outcome.patch == []
    assert result.warnings == [f"policy p: left out scheduler: the author chose the scheduler {other}"]
    assert names(stored(on("name: volcano", "enforce"), document)) == {"volcano"}


def test_a_missing_api_skips_a_default_and_denies_under_enforce():
    using = engine("defaults: {scheduler: {name: volcano}, groups: [{maxReplicas: 2}]}", apis=frozenset())
    result = admit(using, cluster())
    assert (names(result.object), worker(result.object)["maxReplicas"]) == ({None}, 2)
    assert "scheduling.volcano.sh/v1beta1/podgroups" in result.warnings[0]
    assert (
        "scheduling.volcano.sh/v1beta1"
        in admit(on("name: volcano", "enforce", apis=frozenset()), cluster()).denial
    )
    assert names(stored(on("name: yunikorn", apis=frozenset()), cluster())) == {"yunikorn"}


@pytest.mark.parametrize("own", [group("Upper_case"), group(change="{replicas: 0, minReplicas: 1}")])
def test_kai_is_left_out_where_it_would_schedule_nothing(own):
    result = admit(on("name: kai-scheduler"), cluster(own))
    assert names(result.object) == {None}
    assert "KAI" in result.warnings[0]


class TestQueues:
    OWN_GROUP = cluster(group(change={"template": {"metadata": {"annotations": {VOLCANO_GROUP: "mine"}}}}))

    @pytest.mark.parametrize(
        "document",
        [
            cluster(metadata="labels: {kai.scheduler/queue: mine}"),
            cluster(group(change="template: {metadata: {labels: {kai.scheduler/queue: mine}}}")),
        ],
    )
    @pytest.mark.parametrize(("section", "expected"), [("defaults", "mine"), ("enforce", "q")])
    def test_an_authors_queue_holds_everywhere_unless_it_is_enforced(self, document, section, expected):
        result = stored(on("name: kai-scheduler, queue: q", section), document)
        found = [keys(each) for each in (result, head(result)["template"], worker(result)["template"])]
        assert found == [{"kai.scheduler/queue": expected}] * 3

    def test_an_authors_pod_group_is_kept_and_we_make_none(self):
        result = stored(on("name: volcano"), self.OWN_GROUP)
        assert keys(worker(result)["template"]) == {VOLCANO_GROUP: "mine"}
        assert gangs.pod_group(result) is None

    def test_an_authors_pod_group_does_not_get_past_an_enforced_queue(self):
        result = stored(on("name: volcano, queue: q", "enforce"), self.OWN_GROUP)
        assert keys(worker(result)["template"])[VOLCANO_GROUP] == "raypolicy-train"
        assert (
            "another queue"
            in admit(on("name: volcano, queue: q, gang: false", "enforce"), self.OWN_GROUP).denial
        )

    def test_skipping_the_default_scheduler_does_not_get_past_an_enforced_queue(self):
        using = engine("{defaults: {scheduler: {name: volcano}}, enforce: {scheduler: {queue: q}}}")
        own = group(pod="schedulerName: volcano")
        metadata = {"labels": {VOLCANO_QUEUE: "mine"}, "annotations": {"raypolicy.io/skip": "*"}}
        result = stored(
            using, cluster(own, head=group(None, pod="schedulerName: volcano"), metadata=metadata)
        )
        assert gangs.pod_group(result)["spec"]["queue"] == "q"

    @pytest.mark.parametrize(
        "change",
        [
            {"metadata": {"labels": {VOLCANO_QUEUE: "mine"}}},
            {"metadata": {"labels": None, "annotations": None}},
            {"spec": {"headGroupSpec": {"template": {"metadata": {"annotations": {VOLCANO_GROUP: "mine"}}}}}},
            {"spec": {"headGroupSpec": {"template": {"spec": {"schedulerName": "other"}}}}},
        ],
    )
    def test_an_update_does_not_get_past_an_enforced_queue(self, change):
        using = on("name: volcano, queue: q", "enforce")
        old = stored(using, cluster())
        result = stored(using, changed(old, change), old)
        assert (result["spec"], gangs.pod_group(result)) == (old["spec"], gangs.pod_group(old))

    def test_a_parents_label_does_not_get_past_kais_enforced_queue(self):
        using = on("name: kai-scheduler, queue: q", "enforce")
        assert "top owner" in admit(using, job(metadata="labels: {kai.scheduler/queue: mine}")).denial
        assert admit(using, job()).denial is None


class TestUpdates:
    @pytest.mark.parametrize("section", ["defaults", "enforce"])
    def test_a_new_group_gets_the_clusters_scheduler_and_queue(self, section):
        first = on("name: volcano, queue: old", section)
        both = cluster(group("a"), group("b"))
        for today in (on("name: yunikorn", section), on("name: volcano, queue: new", section), engine()):
            assert (
                stored(today, both, stored(first, cluster(group("a"))))["spec"] == stored(first, both)["spec"]
            )

    @pytest.mark.parametrize("section", ["defaults", "enforce"])
    def test_a_cluster_without_one_gets_none_for_a_new_group(self, section):
        old = stored(engine("defaults: {groups: [{maxReplicas: 2}]}"), cluster(group("a")))
        assert names(stored(on("name: volcano", section), cluster(group("a"), group("b")), old)) == {None}

    def test_an_author_who_names_another_gets_it_without_our_keys(self):
        old = stored(on("name: volcano"), cluster())
        result = stored(on("name: volcano"), cluster(group(pod="schedulerName: mine")), old)
        assert (names(result), keys(head(result)["template"]), gangs.pod_group(result)) == (
            {None, "mine"},
            {},
            None,
        )

    def test_a_cluster_that_comes_under_enforce_switches_whole(self):
        strict = policy(
            "{match: {selector: {matchLabels: {a: b}}}, enforce: {scheduler: {name: kai-scheduler}}}", "s"
        )
        using = engine("defaults: {scheduler: {name: volcano}}", strict)
        old = stored(using, cluster())
        result = stored(using, changed(old, "metadata: {labels: {a: b}}"), old)
        assert (names(result), keys(worker(result)["template"])) == ({"kai-scheduler"}, {})

    @pytest.mark.parametrize(("strategy", "warnings"), [("None", 1), ("Recreate", 0)])
    def test_a_refresh_into_a_gang_warns_if_the_pods_run_on_outside_it(self, strategy, warnings):
        old = stored(engine(), cluster(spec={"upgradeStrategy": {"type": strategy}}))
        refresh = changed(old, "metadata: {annotations: {raypolicy.io/refresh: now}}")
        assert len(admit(on("name: volcano"), refresh, old).warnings) == warnings

    def test_an_enforced_queue_follows_the_label_that_it_comes_from(self):
        using = on("name: volcano, queue: '${labels:team}'", "enforce")
        old = stored(using, cluster(metadata="labels: {team: a}"))
        result = stored(using, changed(old, "metadata: {labels: {team: b}}"), old)
        assert result["spec"] == stored(using, cluster(metadata="labels: {team: b}"))["spec"]
        assert gangs.pod_group(result)["spec"]["queue"] == "b"


class TestPods:
    def test_a_plain_pod_joins_the_group_that_the_policy_names(self):
        using = engine(
            "{match: {kind: Pod}, defaults: {scheduler: {name: volcano, podGroup: '${labels:job-name}'}}}"
        )
        result = stored(using, pod(metadata="labels: {job-name: j}"))
        assert (result["spec"]["schedulerName"], keys(result)[VOLCANO_GROUP]) == ("volcano", "j")
        assert admit(using, pod("schedulerName: mine")).outcome.patch == []

    @pytest.mark.parametrize(
        "metadata",
        [
            "labels: {ray.io/originated-from-crd: RayJob}",
            "labels: {ray.io/node-type: redis-cleanup, ray.io/cluster: train}",
            "annotations: {internal.yunikorn.apache.org/placeholder: 'true'}",
        ],
    )
    def test_helper_pods_get_no_scheduler(self, metadata):
        using = engine("{match: {kind: Pod}, enforce: {scheduler: {name: volcano, podGroup: g}}}")
        assert admit(using, pod(metadata=metadata), by_operator=True).outcome.patch == []

    def test_our_placeholders_are_placed_like_the_pods_that_they_stand_for(self):
        using = engine("{match: {kind: Pod}, defaults: {spec: {nodeSelector: {pool: plain}}}}")
        metadata = {
            "labels": {"raypolicy.io/placeholder": "true"},
            "annotations": {"internal.yunikorn.apache.org/placeholder": "true"},
        }
        assert admit(using, pod(metadata=metadata)).outcome.patch == []

    @pytest.mark.parametrize(
        "scheduler", ["volcano", "yunikorn", "scheduler-plugins", "koordinator", "kai-scheduler"]
    )
    def test_the_redis_cleanup_pod_leaves_the_gang(self, scheduler):
        copied = pod_of(stored(on(f"name: {scheduler}"), cluster()))
        job_owned = {
            "labels": {"ray.io/node-type": "redis-cleanup"},
            "ownerReferences": [{"kind": "Job", "controller": True}],
        }
        result = stored(engine(), merged(copied, {"metadata": job_owned}))
        assert [
            key for key in keys(result) if not key.startswith("ray.io/") and not key.endswith("app-id")
        ] == []
        assert result["spec"]["schedulerName"] != "kai-scheduler"

    def test_yunikorn_pods_describe_the_gang_as_it_is_now(self):
        placement = {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "t"}]}
        document = cluster(group("GPU_a", "{replicas: 1, numOfHosts: 2}", pod=placement), group("empty"))
        live = stored(on("name: yunikorn, queue: root.ML"), document)
        worker(live)["replicas"] = 3
        found = keys(stored(engine(), pod_of(live, 0), cluster=live))
        task = found["yunikorn.apache.org/task-group-name"]
        labels = {"raypolicy.io/placeholder": "true", "raypolicy.io/gang": "train"}
        size = {"minResource": {"cpu": "1", "memory": "2Gi"}}
        each = [size | {"labels": labels | {"raypolicy.io/gang-group": index}} for index in "01"]
        assert json.loads(found["yunikorn.apache.org/task-groups"]) == [
            {"name": "headgroup", "minMember": 1, **each[0]},
            {"name": task, "minMember": 6, **each[1], **placement},
        ]
        assert task.startswith("gpu-a-")
        assert found["yunikorn.apache.org/queue"] == "root.ML"

    def test_a_yunikorn_application_is_unique_across_namespaces(self):
        def application(namespace, name):
            result = stored(on("name: yunikorn"), cluster(metadata={"name": name}), namespace=namespace)
            return keys(head(result)["template"])["yunikorn.apache.org/app-id"]

        found = {
            application(*each)
            for each in [("a-b", "c"), ("a", "b-c"), ("n" * 63, "x" * 53), ("n" * 63, "y" * 53)]
        }
        assert len(found) == 4
        assert max(map(len, found)) <= 63

    def test_koordinator_pods_get_the_real_minimum_or_a_warning(self):
        live = stored(on("name: koordinator"), cluster(group(change="replicas: 4")))
        assert (
            keys(stored(engine(), pod_of(live), cluster=live))["gang.scheduling.koordinator.sh/min-available"]
            == "5"
        )
        assert "could not be read" in admit(engine(), pod_of(live)).warnings[0]


class TestPodGroups:
    def test_it_counts_what_policy_added(self):
        sidecar = (
            "{template: {spec: {containers: [{name: log, image: l, resources: {requests: {cpu: 100m}}}]}}}"
        )
        using = engine(
            f"defaults: {{scheduler: {{name: volcano, priorityClassName: high}}, groups: [{sidecar}]}}"
        )
        assert gangs.pod_group(stored(using, cluster(group(change="replicas: 2"))))["spec"] == {
            "minMember": 3,
            "minTaskMember": {"headgroup": 1, "workers": 2},
            "minResources": {"cpu": "3300m", "memory": "6Gi"},
            "queue": "default",
            "priorityClassName": "high",
        }

    def test_a_suspended_cluster_holds_nothing(self):
        assert gangs.pod_group(stored(on("name: volcano"), cluster(spec="suspend: true"))) is None

    def test_it_outlives_a_lost_record(self):
        live = stored(on("name: scheduler-plugins"), cluster())
        assert gangs.pod_group(changed(live, {"metadata": {"annotations": None}}))["spec"]["minMember"] == 1


class TestOperatorScheduler:
    def test_only_the_operators_input_labels_are_written(self):
        result = stored(on("name: volcano, queue: q", operator_scheduler="volcano"), cluster())
        assert (keys(result), names(result), gangs.pod_group(result)) == ({VOLCANO_QUEUE: "q"}, {None}, None)

    def test_a_policy_for_another_scheduler_is_left_out(self):
        result = admit(on("name: volcano", operator_scheduler="yunikorn"), cluster())
        assert result.warnings == [
            "policy p: left out scheduler: KubeRay's operator puts every cluster on yunikorn"
        ]

    def test_a_job_gets_them_itself_and_its_cluster_shares_its_application(self):
        using = on("name: yunikorn, queue: q", operator_scheduler="yunikorn")
        parent = stored(using, job())
        assert parent["metadata"]["labels"]["ray.io/gang-scheduling-enabled"] == "true"
        assert (
            parent["metadata"]["labels"].items()
            <= stored(using, child_of(parent))["metadata"]["labels"].items()
        )


class TestKueue:
    USING = engine(
        "defaults: {kueue: {queue: q, priorityClass: high}, scheduler: {name: volcano}}",
        "defaults: {groups: [{maxReplicas: 4}]}",
    )
    JOB = job("shutdownAfterJobFinishes: true")

    def test_a_cluster_is_labelled_and_suspended(self):
        result = stored(self.USING, cluster())
        assert keys(result) == {KUEUE_QUEUE: "q", "kueue.x-k8s.io/priority-class": "high"}
        assert result["spec"]["suspend"] is True

    def test_an_autoscaling_cluster_is_made_elastic(self):
        result = stored(self.USING, autoscaled())
        assert keys(result)[ELASTIC] == "true"
        assert [pod_spec(each(result))["schedulingGates"] for each in (head, worker)] == [
            [{"name": ELASTIC}]
        ] * 2

    def test_a_cluster_that_kueue_would_refuse_gets_none_of_it(self):
        result = stored(self.USING, autoscaled(group("head")))
        assert (
            keys(result),
            result["spec"].get("suspend"),
            pod_spec(head(result)).get("schedulingGates"),
        ) == ({}, None, None)

    def test_a_job_gets_the_whole_policy_and_its_cluster_only_the_gang(self):
        parent = stored(self.USING, self.JOB)
        embedded = {"spec": parent["spec"]["rayClusterSpec"]}
        assert (parent["spec"]["suspend"], worker(embedded)["maxReplicas"]) == (True, 4)
        assert list(parent["metadata"]["annotations"]) == [RECORD + "-to-template"]
        assert VOLCANO_GROUP not in keys(head(embedded)["template"])
        child = stored(self.USING, child_of(parent))
        assert "suspend" not in child["spec"]
        assert gangs.pod_group(child)["metadata"]["name"] == "raypolicy-train-abcde"

    def test_a_service_is_suspended_through_its_cluster(self):
        assert stored(self.USING, service())["spec"]["rayClusterConfig"]["suspend"] is True

    def test_the_cluster_of_an_unqueued_job_is_not_queued_by_itself(self):
        assert KUEUE_QUEUE not in keys(stored(self.USING, child_of(job())))

    def test_a_reapply_neither_suspends_again_nor_changes_the_embedded_cluster(self):
        resumed = changed(stored(self.USING, self.JOB), {"spec": {"suspend": None}})
        assert stored(engine("defaults: {kueue: {queue: other}}"), self.JOB, resumed) == resumed

    FLAVOR = """template:
      metadata: {annotations: {kueue.x-k8s.io/workload: w}}
      spec: {nodeSelector: {flavor: a100}, tolerations: [{key: own}, {key: ours}, {key: gpu}]}"""
    PLACED = group(pod="{nodeSelector: {zone: a}, tolerations: [{key: own}]}")
    TOLERATING = engine(
        "defaults: {kueue: {queue: main}, groups: [{template: {spec: {tolerations: [{key: ours}]}}}]}"
    )

    def admitted(self, manifest):
        """Kueue's own update, which does not reach us."""
        result = stored(self.TOLERATING, manifest)
        spec = result["spec"].get("rayClusterConfig") or result["spec"]
        spec |= {"suspend": False, "workerGroupSpecs": [changed(spec["workerGroupSpecs"][0], self.FLAVOR)]}
        return result

    def test_a_reapply_keeps_what_kueue_added_on_admission(self):
        manifest = cluster(self.PLACED)
        running = self.admitted(manifest)
        reapplied = changed(manifest, "spec: {suspend: false}")
        assert stored(self.TOLERATING, reapplied, running) == running
        edited = stored(self.TOLERATING, changed(running, "metadata: {labels: {a: b}}"), running)
        assert stored(self.TOLERATING, reapplied, edited) == running

    def test_a_reapply_does_not_roll_a_service_that_kueue_admitted(self):
        groups = {"suspend": None, "workerGroupSpecs": [self.PLACED]}
        manifest = changed(service(), {"spec": {"rayClusterConfig": groups}})
        running = self.admitted(manifest)
        reapplied = changed(manifest, "spec: {rayClusterConfig: {suspend: false}}")
        assert stored(self.TOLERATING, reapplied, running) == running

    def test_the_author_of_an_admitted_cluster_can_still_remove_and_change_keys(self):
        running = self.admitted(cluster(self.PLACED))
        moved = stored(self.TOLERATING, cluster(group(pod="nodeSelector: {flavor: own}")), running)
        spec = pod_spec(worker(moved))
        assert spec["nodeSelector"] == {"flavor": "own"}
        assert {each["key"] for each in spec["tolerations"]} == {"ours", "gpu"}
        assert "nodeSelector" not in pod_spec(worker(stored(self.TOLERATING, cluster(), moved)))

    def test_nothing_in_a_suspended_cluster_is_kueues(self):
        evicted = changed(self.admitted(cluster(self.PLACED)), "spec: {suspend: true}")
        result = stored(self.TOLERATING, changed(cluster(self.PLACED), "spec: {suspend: true}"), evicted)
        assert pod_spec(worker(result))["nodeSelector"] == {"zone": "a"}

    def test_a_refresh_leaves_the_queue_alone(self):
        running = changed(stored(self.USING, autoscaled()), {"spec": {"suspend": False}})
        refresh = changed(running, "metadata: {annotations: {raypolicy.io/refresh: now}}")
        result = stored(engine("defaults: {kueue: {queue: other}}"), refresh, running)
        assert (keys(result), pod_spec(worker(result))["schedulingGates"]) == (
            keys(running),
            [{"name": ELASTIC}],
        )


@pytest.mark.parametrize("keeps_original", [False, True], ids=["renamed", "copied"])
@pytest.mark.parametrize("name", ["volcano", "yunikorn"])
def test_a_group_made_from_a_live_one_gets_keys_of_its_own(name, keeps_original):
    labelled = [{"template": {"metadata": {"labels": {"group": "${group}"}}}}]
    using = engine({"defaults": {"scheduler": {"name": name}, "groups": labelled}})
    old = stored(using, cluster(group("a")))
    groups = [worker(old)] * keeps_original + [changed(worker(old), "groupName: b")]
    result = stored(using, changed(old, {"spec": {"workerGroupSpecs": groups}}), old)
    assert worker(result, -1) == worker(stored(using, cluster(group("b"))))


def test_a_copy_that_policy_does_not_give_a_gang_hears_that_it_names_the_originals():
    copy = changed(stored(on("name: volcano"), cluster()), "metadata: {name: copy}")
    assert "raypolicy-train, which is another cluster's" in admit(engine(), copy).warnings[0]
    assert admit(on("name: volcano"), copy).warnings == []


def test_naming_two_schedulers_is_no_way_around_an_enforced_queue():
    using = engine("{defaults: {scheduler: {name: volcano}}, enforce: {scheduler: {queue: q}}}")
    head = group(None, pod="schedulerName: volcano")
    split = cluster(group(pod="schedulerName: yunikorn"), head=head)
    for old in (None, stored(using, cluster(head=head))):
        assert "more than one scheduler" in admit(using, split, old).denial
