import pytest

from tests.builders import (
    RECORD,
    admit,
    autoscaled,
    cluster,
    container,
    data,
    engine,
    group,
    head,
    job,
    pod,
    pod_spec,
    policy,
    ray,
    stored,
    worker,
)


def groups(entry, section="defaults", **more):
    return policy(f"{section}: {{groups: [{entry}]}}", **more)


def test_a_default_fills_only_what_the_author_left_out():
    using = engine(
        "defaults: {spec: {autoscalerOptions: {idleTimeoutSeconds: 120, upscalingMode: Conservative}}}"
    )
    result = stored(using, autoscaled(spec="autoscalerOptions: {idleTimeoutSeconds: 0}"))
    assert result["spec"]["autoscalerOptions"] == {"idleTimeoutSeconds": 0, "upscalingMode": "Conservative"}


@pytest.mark.parametrize(("written", "expected"), [(None, True), (False, False)])
def test_null_is_unset_but_false_is_a_choice(written, expected):
    document = cluster(group(change="maxReplicas: 9"))
    document["spec"]["enableInTreeAutoscaling"] = written
    result = stored(engine("defaults: {spec: {enableInTreeAutoscaling: true}}"), document)
    assert result["spec"]["enableInTreeAutoscaling"] is expected


def test_an_object_that_no_policy_changes_gets_no_patch():
    using = engine(groups("{maxReplicas: 4, select: {role: worker}}"))
    assert admit(using, cluster(group(change="maxReplicas: 9"))).outcome.patch == []


def test_autoscaler_options_are_written_only_where_autoscaling_ends_up_on():
    options = "defaults: {spec: {autoscalerOptions: {idleTimeoutSeconds: 5}}}"
    switch = "defaults: {spec: {enableInTreeAutoscaling: true}}"
    assert "autoscalerOptions" not in stored(engine(options), cluster())["spec"]
    assert stored(engine(options, switch), cluster(group(change="maxReplicas: 9")))["spec"][
        "autoscalerOptions"
    ] == {"idleTimeoutSeconds": 5}
    off = engine(options, "enforce: {spec: {enableInTreeAutoscaling: false}}")
    assert "autoscalerOptions" not in stored(off, autoscaled())["spec"]


def test_part_of_the_autoscalers_resources_does_not_erase_the_rest():
    using = engine("defaults: {spec: {autoscalerOptions: {resources: {limits: {memory: 1Gi}}}}}")
    assert stored(using, autoscaled())["spec"]["autoscalerOptions"]["resources"] == {
        "limits": {"memory": "1Gi", "cpu": "500m"},
        "requests": {"cpu": "500m"},
    }


@pytest.mark.parametrize("empty", ["{}", "{limits: {}}"])
def test_empty_autoscaler_resources_count_as_none(empty):
    using = engine("defaults: {spec: {autoscalerOptions: {resources: {limits: {memory: 1Gi}}}}}")
    given = autoscaled(spec={"autoscalerOptions": {"resources": data(empty)}})
    assert stored(using, given)["spec"] == stored(using, autoscaled())["spec"]


def test_enforce_beats_the_author_and_says_so():
    result = admit(engine(groups("{maxReplicas: 4}", "enforce")), cluster(group(change="maxReplicas: 9")))
    assert worker(result.object)["maxReplicas"] == 4
    assert result.warnings == [
        "policy p: enforce set spec.workerGroupSpecs[workers].maxReplicas to 4 (was 9)"
    ]


def test_a_warning_never_shows_an_env_value():
    using = engine(groups("{rayContainer: {env: [{name: TOKEN, value: ours}]}}", "enforce"))
    result = admit(using, cluster(group(ray="env: [{name: TOKEN, value: hunter2}]")))
    assert len(result.warnings) == 1
    assert "hunter2" not in result.warnings[0]


def test_the_higher_priority_wins_then_the_later_name_then_the_later_entry():
    def most(*policies):
        return worker(stored(engine(*policies), cluster()))["maxReplicas"]

    assert most(groups("{maxReplicas: 1}", name="a", priority=1), groups("{maxReplicas: 2}", name="b")) == 1
    assert most(groups("{maxReplicas: 2}", name="b"), groups("{maxReplicas: 1}", name="a")) == 2
    assert most(groups("{maxReplicas: 1}, {maxReplicas: 2}")) == 2
    assert most(groups("{maxReplicas: 1}", "enforce", name="a"), groups("{maxReplicas: 2}", priority=9)) == 1


def test_worker_fields_skip_the_head_and_head_fields_skip_workers():
    result = stored(engine(groups("{maxReplicas: 4, serviceType: NodePort}")), cluster())
    assert (head(result).get("maxReplicas"), head(result)["serviceType"]) == (None, "NodePort")
    assert (worker(result)["maxReplicas"], worker(result).get("serviceType")) == (4, None)


def test_lists_merge_by_identity_and_keep_the_authors_order():
    using = engine(groups("{rayContainer: {env: [{name: NEW, value: p}, {name: A, value: p}]}}"))
    own = [{"name": "B", "value": "1"}, {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "x"}}}]
    result = stored(using, cluster(group(ray={"env": own})))
    assert ray(worker(result))["env"] == [*own, {"name": "NEW", "value": "p"}]


def test_tolerations_differ_by_key_and_effect():
    using = engine(groups("{template: {spec: {tolerations: [{key: a, effect: NoSchedule}, {key: a}]}}}"))
    own = {"key": "a", "operator": "Exists", "effect": "NoSchedule"}
    result = stored(using, cluster(group(pod={"tolerations": [own]})))
    assert pod_spec(worker(result))["tolerations"] == [own, {"key": "a"}]


def test_a_list_without_identity_is_one_value():
    result = stored(engine(groups("{rayContainer: {args: [a, b]}}")), cluster(group(ray="args: [c]")))
    assert (ray(head(result))["args"], ray(worker(result))["args"]) == (["a", "b"], ["c"])


@pytest.mark.parametrize("section", ["defaults", "enforce"])
def test_a_one_of_is_never_mixed(section):
    using = engine(
        groups("{rayContainer: {livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 5}}}", section)
    )
    own = {"exec": {"command": ["true"]}}
    probe = ray(worker(stored(using, cluster(group(ray={"livenessProbe": own})))))["livenessProbe"]
    assert probe == (own if section == "defaults" else {"tcpSocket": {"port": 1}, "periodSeconds": 5})


def test_enforce_holds_against_a_variable_that_is_given_twice():
    using = engine(groups("{rayContainer: {env: [{name: A, value: ours}]}}", "enforce"))
    twice = "env: [{name: A, value: ours}, {name: A, value: theirs}]"
    assert ray(worker(stored(using, cluster(group(ray=twice)))))["env"][-1]["value"] == "ours"


def test_an_enforced_pod_label_also_holds_against_the_groups_labels():
    using = engine(groups("{template: {metadata: {labels: {team: a}}}}", "enforce"))
    result = stored(using, cluster(group(change="labels: {team: b}")))
    assert worker(result)["labels"] == {"team": "a"}
    assert "labels" not in head(result)


def test_an_authors_limit_implies_the_request():
    using = engine(groups("{rayContainer: {resources: {requests: {cpu: 100m, ephemeral-storage: 1Gi}}}}"))
    assert ray(worker(stored(using, cluster())))["resources"]["requests"] == {"ephemeral-storage": "1Gi"}


def test_a_fraction_is_written_as_a_string_since_the_crd_refuses_the_number():
    using = engine(groups("{rayContainer: {resources: {limits: {cpu: 0.5}}}}", "enforce"))
    assert ray(worker(stored(using, cluster())))["resources"]["limits"]["cpu"] == "0.5"


def test_star_means_each_container_and_a_sidecar_goes_last():
    using = engine(
        groups("{template: {spec: {containers: [{name: '*', workingDir: /w}, {name: log, image: log}]}}}"),
    )
    document = cluster(group(pod={"containers": [container("a"), container("b", workingDir="/own")]}))
    found = [
        (each["name"], each["workingDir"]) for each in pod_spec(worker(stored(using, document)))["containers"]
    ]
    assert found == [("a", "/w"), ("b", "/own"), ("log", "/w")]


def test_a_container_without_an_image_only_amends_one_that_exists():
    using = engine(groups("{template: {spec: {containers: [{name: b, workingDir: /w}]}}}"))
    result = stored(using, cluster(group(pod={"containers": [container("a"), container("b")]})))
    assert [each.get("workingDir") for each in pod_spec(worker(result))["containers"]] == [None, "/w"]
    assert len(pod_spec(head(result))["containers"]) == 1


def test_priority_decides_between_two_ways_to_address_one_container():
    by_name = groups(
        "{template: {spec: {containers: [{name: ray, workingDir: /named}]}}}", name="a", priority=1
    )
    result = stored(engine(by_name, groups("{rayContainer: {workingDir: /first}}", name="b")), cluster())
    assert ray(worker(result))["workingDir"] == "/named"


def test_a_sidecar_never_becomes_the_first_container():
    using = engine(groups("{template: {spec: {containers: [{name: log, image: log}]}}}"))
    assert pod_spec(worker(stored(using, cluster(group(pod={"containers": []})))))["containers"] == []


def test_unknown_fields_pass_through():
    document = cluster(group(change="future: {a: 1}"), spec="later: [1]")
    result = stored(engine(groups("{maxReplicas: 3}")), document)
    assert (result["spec"]["later"], worker(result)["future"]) == ([1], {"a": 1})


def test_keys_with_slashes_and_tildes_stay_text():
    using = engine(groups("{resources: {'a/b~c': '1'}}"))
    result = stored(using, cluster(group(change="resources: {d: e}")))
    assert worker(result)["resources"] == {"d": "e", "a/b~c": "1"}


def test_changing_a_patch_does_not_change_the_policy():
    using = engine(groups("{template: {spec: {nodeSelector: {pool: ray}}}}"))
    for operation in admit(using, cluster()).outcome.patch[:-1]:
        operation["value"]["pool"] = "changed"
    assert pod_spec(worker(stored(using, cluster())))["nodeSelector"] == {"pool": "ray"}


def test_a_priority_class_on_a_pod_takes_the_filled_in_priority_with_it():
    using = engine("{match: {kind: Pod}, defaults: {spec: {priorityClassName: high}}}")
    spec = stored(using, pod("preemptionPolicy: PreemptLowerPriority"))["spec"]
    assert spec["priorityClassName"] == "high"
    assert not spec.keys() & {"priority", "preemptionPolicy"}


def test_a_field_that_the_installed_crd_lacks_gets_a_warning():
    old_crd = {"metadata": None, "spec": {"workerGroupSpecs": {"maxReplicas": None}, "headGroupSpec": {}}}
    using = engine(
        groups("{select: {role: worker}, maxReplicas: 3, labels: {a: b}}"), fields={"RayCluster": old_crd}
    )
    result = admit(using, cluster())
    assert (worker(result.object)["maxReplicas"], worker(result.object).get("labels")) == (3, None)
    assert result.warnings == [
        "policy p: left out spec.workerGroupSpecs[workers].labels.a: "
        "the installed RayCluster CRD has no such field; upgrade KubeRay and its CRDs"
    ]


class TestBounds:
    CAP = groups("{maxReplicas: {atMost: 8}}", "enforce")

    @pytest.mark.parametrize(
        ("written", "expected"), [("{}", 8), ("maxReplicas: 9", 8), ("maxReplicas: 3", 3)]
    )
    def test_a_cap_clamps_with_a_warning_and_leaves_the_rest(self, written, expected):
        result = admit(engine(self.CAP), cluster(group(change=written)))
        assert worker(result.object)["maxReplicas"] == expected
        assert len(result.warnings) == (expected == 8)

    def test_a_cap_holds_for_a_default(self):
        using = engine(self.CAP, groups("{maxReplicas: 99}", name="d", priority=9))
        assert worker(stored(using, cluster()))["maxReplicas"] == 8

    def test_a_higher_priority_can_raise_a_cap(self):
        using = engine(self.CAP, groups("{maxReplicas: {atMost: 20}}", "enforce", name="big", priority=1))
        assert worker(stored(using, cluster(group(change="maxReplicas: 50"))))["maxReplicas"] == 20

    def test_a_cap_below_the_authors_minimum_denies(self):
        result = admit(engine(self.CAP), cluster(group(change="{minReplicas: 9, maxReplicas: 10}")))
        assert result.denial == (
            "policy p: cannot enforce spec.workerGroupSpecs[workers].maxReplicas: "
            "KubeRay refuses minReplicas above maxReplicas"
        )

    def test_quantities_compare_by_value(self):
        using = engine(
            groups(
                "{rayContainer: {resources: {limits: {memory: {atLeast: 2048Mi, atMost: 3G}}}}}", "enforce"
            )
        )
        document = cluster(
            *(
                group(size.lower(), ray=f"resources: {{limits: {{memory: {size}}}}}")
                for size in ("1Gi", "2Gi", "3Gi")
            )
        )
        sizes = [
            ray(each)["resources"]["limits"]["memory"]
            for each in stored(using, document)["spec"]["workerGroupSpecs"]
        ]
        assert sizes == ["2048Mi", "2Gi", "3G"]

    @pytest.mark.parametrize(
        ("written", "expected"),
        [
            ("1e002", 4),
            ("64." + "0" * 31, 4),
            ("1e100", 4),
            ("0" * 80 + "9", 4),
            ("0", 4),
            ("1e-002", "1e-002"),
        ],
    )
    def test_no_spelling_gets_past_a_cap(self, written, expected):
        using = engine(groups("{rayContainer: {resources: {limits: {cpu: {atMost: 4}}}}}", "enforce"))
        result = stored(using, cluster(group(ray={"resources": {"limits": {"cpu": written}}})))
        assert ray(worker(result))["resources"]["limits"]["cpu"] == expected

    @pytest.mark.parametrize(
        ("limit", "asked", "written", "expected"),
        [
            (16, 8, {}, (16, 8)),
            (4, 8, {"limits": {"cpu": 32}}, (4, None)),
            (4, None, {"limits": {"cpu": 8}, "requests": {"cpu": 8}}, (4, 4)),
            (4, None, {"limits": {"cpu": 8}, "requests": {"cpu": 2}}, (4, 2)),
            (4, 8, {"limits": {"cpu": 8}, "requests": {"cpu": 6}}, (4, 4)),
            (16, 8, {"limits": {"cpu": 12}, "requests": {"cpu": 12}}, (12, 8)),
        ],
    )
    def test_a_request_keeps_within_its_own_cap_and_its_limits(self, limit, asked, written, expected):
        caps = {"limits": limit, "requests": asked}
        resources = {side: {"cpu": {"atMost": most}} for side, most in caps.items() if most}
        using = engine({"enforce": {"groups": [{"rayContainer": {"resources": resources}}]}})
        document = cluster()
        ray(worker(document))["resources"] = written
        result = stored(using, document)
        found = ray(worker(result))["resources"]
        assert (found["limits"]["cpu"], found.get("requests", {}).get("cpu")) == expected
        assert stored(using, document, result) == result

    def test_a_cap_on_gpus_gives_none_to_a_group_without(self):
        using = engine(
            groups("{rayContainer: {resources: {limits: {nvidia.com/gpu: {atMost: 2}}}}}", "enforce")
        )
        assert admit(using, cluster()).outcome.patch == []

    @pytest.mark.parametrize(
        ("cap", "expected"), [(30, {"version": "v2", "idleTimeoutSeconds": 30}), (90, {"version": "v2"})]
    )
    def test_an_idle_cap_knows_rays_default_and_holds_for_groups(self, cap, expected):
        using = engine(f"enforce: {{spec: {{autoscalerOptions: {{idleTimeoutSeconds: {{atMost: {cap}}}}}}}}}")
        document = autoscaled(
            group("a", "idleTimeoutSeconds: 999"), group("b"), spec="autoscalerOptions: {version: v2}"
        )
        result = stored(using, document)
        assert result["spec"]["autoscalerOptions"] == expected
        assert [worker(result, index).get("idleTimeoutSeconds") for index in (0, 1)] == [cap, None]

    def test_each_team_gets_its_own_number(self):
        using = engine(groups("{maxReplicas: {atMost: '${namespaceLabels:most|2}'}}", "enforce"))
        assert worker(stored(using, cluster(), labels={"most": "7"}))["maxReplicas"] == 7
        assert worker(stored(using, cluster()))["maxReplicas"] == 2
        assert "must be a whole number" in admit(using, cluster(), labels={"most": "many"}).denial


class TestMirrors:
    USING = "enforce: {imageMirrors: {docker.io/: m.io/hub/, rayproject/: m.io/r/, quay.io/a/b: m.io/b}}"

    @pytest.mark.parametrize(
        ("image", "expected"),
        [
            ("rayproject/ray:2.56.0", "m.io/r/ray:2.56.0"),
            ("index.docker.io/rayproject/ray@sha256:ab", "m.io/r/ray@sha256:ab"),
            ("busybox", "m.io/hub/library/busybox"),
            ("busybox:1.2", "m.io/hub/library/busybox:1.2"),
            ("quay.io/a/b:1", "m.io/b:1"),
            ("quay.io/a/bc:1", "quay.io/a/bc:1"),
            ("localhost:5000/x", "localhost:5000/x"),
        ],
    )
    def test_the_longest_prefix_wins(self, image, expected):
        document = autoscaled(
            group(pod={"initContainers": [{"name": "i", "image": image}]}, ray={"image": image}),
            spec={"autoscalerOptions": {"image": image}},
        )
        result = stored(engine(self.USING), document)
        spec = pod_spec(worker(result))
        images = [spec["containers"][0], spec["initContainers"][0], result["spec"]["autoscalerOptions"]]
        assert [each["image"] for each in images] == [expected] * 3

    def test_a_policys_own_sidecar_is_mirrored(self):
        using = engine(
            self.USING, groups("{template: {spec: {containers: [{name: log, image: a/log}]}}}", name="s")
        )
        assert pod_spec(head(stored(using, cluster())))["containers"][1]["image"] == "m.io/hub/a/log"

    def test_a_mirror_inside_its_own_prefix_applies_once(self):
        using = engine("enforce: {imageMirrors: {a.io/: a.io/cache/}}")
        assert (
            ray(worker(stored(using, cluster(group(ray="image: a.io/cache/x")))))["image"] == "a.io/cache/x"
        )

    def test_a_mirrored_image_still_tells_its_version(self):
        result = admit(engine(self.USING), autoscaled(head=group(None, ray="image: rayproject/ray:2.44.0")))
        assert any(warning.startswith("Ray 2.44.0") for warning in result.warnings)


class TestJobs:
    def test_a_jobs_own_fields_are_set_and_recorded_under_their_own_key(self):
        using = engine(
            "match: {kind: RayJob}\n"
            "defaults: {spec: {shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 60}}"
        )
        result = stored(using, job())
        assert (result["spec"]["shutdownAfterJobFinishes"], result["spec"]["ttlSecondsAfterFinished"]) == (
            True,
            60,
        )
        assert list(result["metadata"]["annotations"]) == [RECORD + "-to-job"]

    def test_part_of_a_submitter_template_does_not_erase_kuberays(self):
        using = engine(
            "{match: {kind: RayJob}, defaults: {spec: {submitterPodTemplate: {metadata: {labels: {a: b}}}}}}"
        )
        submitter = {
            "name": "ray-job-submitter",
            "image": "rayproject/ray:2.56.0",
            "resources": {
                "limits": {"cpu": "1", "memory": "1Gi"},
                "requests": {"cpu": "500m", "memory": "200Mi"},
            },
        }
        assert stored(using, job())["spec"]["submitterPodTemplate"] == {
            "metadata": {"labels": {"a": "b"}},
            "spec": {"containers": [submitter], "restartPolicy": "Never"},
        }

    def test_a_replaced_job_keeps_its_earlier_values(self):
        first, second = (
            engine(f"{{match: {{kind: RayJob}}, defaults: {{spec: {{activeDeadlineSeconds: {n}}}}}}}")
            for n in (5, 6)
        )
        assert stored(second, job(), stored(first, job()))["spec"]["activeDeadlineSeconds"] == 5
