import pytest

from tests.builders import (
    admit,
    autoscaled,
    child_of,
    cluster,
    engine,
    group,
    head,
    job,
    pod,
    pod_of,
    pod_spec,
    policy,
    ray,
    stored,
    worker,
)
from webhook.engine import Request
from webhook.workloads.namespaces import Namespace

MARK = {"metadata": {"labels": {"marked": "yes"}}}
TEAM = cluster(metadata="labels: {team: a}")


def marked(result):
    return "marked" in result["metadata"].get("labels", {})


@pytest.mark.parametrize(
    ("spec", "document", "expected"),
    [
        ("match: {namespaces: [m*]}", cluster(), True),
        ("match: {namespaces: [ml, x]}", cluster(), True),
        ("match: {namespaces: [m]}", cluster(), False),
        ("match: {namespaceSelector: {matchLabels: {tier: gpu}}}", cluster(), True),
        (
            "match: {namespaceSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [gpu]}]}}",
            cluster(),
            False,
        ),
        ("match: {selector: {matchLabels: {team: a}}}", TEAM, True),
        ("match: {selector: {matchLabels: {team: a, other: b}}}", TEAM, False),
        ("match: {selector: {matchExpressions: [{key: team, operator: DoesNotExist}]}}", TEAM, False),
        ("match: {selector: {matchExpressions: [{key: team, operator: Exists}]}}", TEAM, True),
        ("match: {owners: [None]}", cluster(), True),
        ("match: {owners: [RayJob]}", cluster(), False),
        ("match: {owners: [RayJob]}", child_of(job()), True),
        ("match: {rayVersion: '>=2.51,!=2.55.*'}", cluster(spec="rayVersion: 2.9.0"), True),
        ("match: {rayVersion: '>=2.51'}", cluster(head=group(None, ray="image: own/ray:2.60.0")), False),
        (
            "match: {rayVersion: '<2.10'}",
            cluster(head=group(None, ray="image: own"), spec="rayVersion: 2.9.0"),
            True,
        ),
        ("match: {conditions: [\"object.metadata.name.startsWith('tr')\"]}", cluster(), True),
        ("match: {conditions: [\"namespaceObject.metadata.labels.tier == 'cpu'\"]}", cluster(), False),
        ("match: {conditions: [\"request.operation == 'CREATE'\"]}", cluster(), True),
        ("exclude: [{namespaces: [x]}, {namespaces: [ml]}]", cluster(), False),
        ("exclude: [{namespaces: [ml], selector: {matchLabels: {team: a}}}]", cluster(), True),
        ("exclude: [{namespaces: [ml], selector: {matchLabels: {team: a}}}]", TEAM, False),
        ("match: {kind: Pod}", cluster(), False),
    ],
)
def test_every_given_key_must_hold_and_any_exclusion_exempts(spec, document, expected):
    using = engine(policy(spec, defaults=MARK))
    assert marked(stored(using, document, labels={"tier": "gpu"})) is expected
    explained = using.explain(Request(document, Namespace("ml", {"tier": "gpu"})))
    assert ("p" in explained.unmatched) is not expected


def test_a_relabelled_namespace_is_matched_anew():
    using = engine(policy("match: {namespaceSelector: {matchLabels: {tier: gpu}}}", defaults=MARK))
    assert [marked(stored(using, cluster(), labels={"tier": tier})) for tier in ("gpu", "cpu")] == [
        True,
        False,
    ]


def test_matching_never_sees_a_policys_output():
    second = policy("match: {selector: {matchLabels: {team: a}}}", "second", defaults=MARK)
    assert not marked(stored(engine("defaults: {metadata: {labels: {team: a}}}", second), cluster()))


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("select: {role: head}", ["head"]),
        ("select: {names: ['gpu-*']}", ["gpu-a", "gpu-none"]),
        ("select: {resources: [nvidia.com/gpu]}", ["gpu-a"]),
        ("select: {autoscaling: false}", []),
        ("select: {role: worker}, exclude: [{nodeLabels: [pool]}, {names: [gpu-a]}]", ["gpu-none"]),
        ("exclude: [{role: worker}]", ["head"]),
    ],
)
def test_groups_are_selected_as_their_author_wrote_them(choice, expected):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}
    document = autoscaled(
        group("gpu-a", ray="resources: {limits: {nvidia.com/gpu: 1}}"),
        group("gpu-none", ray="resources: {limits: {nvidia.com/gpu: '0'}}"),
        group("placed", pod="nodeSelector: {pool: a}"),
        group(
            "drawn",
            pod={"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}},
        ),
    )
    result = stored(
        engine(f"defaults: {{groups: [{{{choice}, rayStartParams: {{node-name: b}}}}]}}"), document
    )
    every = [head(result), *result["spec"]["workerGroupSpecs"]]
    assert [each.get("groupName", "head") for each in every if "rayStartParams" in each] == expected


@pytest.mark.parametrize(
    ("skip", "expected"), [("a", {"b", "c", "e"}), ("a, b", {"c", "e"}), ("*", {"c", "e"})]
)
def test_skip_drops_defaults_but_not_enforce_or_an_unskippable_policy(skip, expected):
    def labelling(name, section="defaults", **more):
        return policy({section: {"metadata": {"labels": {name: "x"}}}}, name, **more)

    using = engine(labelling("a"), labelling("b"), labelling("c", skippable=False), labelling("e", "enforce"))
    result = stored(using, cluster(metadata={"annotations": {"raypolicy.io/skip": skip}}))
    assert set(result["metadata"]["labels"]) == expected


def test_a_pod_policy_skips_rays_pods_unless_it_names_their_owner():
    ray_pod = pod_of(cluster())
    plain = engine(policy("match: {kind: Pod}", defaults=MARK))
    naming = engine(policy("match: {kind: Pod, owners: [RayCluster]}", defaults=MARK))
    assert [marked(stored(plain, each)) for each in (pod(), ray_pod)] == [True, False]
    assert [marked(stored(naming, each)) for each in (pod(), ray_pod)] == [False, True]


class TestConditionErrors:
    MATCH = "match: {conditions: [\"object.metadata.labels.team == 'a'\"]}"

    def test_defaults_are_left_out_with_a_warning(self):
        result = admit(engine(policy(self.MATCH, defaults=MARK)), cluster())
        assert not marked(result.object)
        assert "condition \"object.metadata.labels.team == 'a'\" failed" in result.warnings[0]

    def test_enforce_denies(self):
        assert "failed" in admit(engine(policy(self.MATCH, enforce=MARK)), cluster()).denial

    def test_an_exclusion_that_holds_settles_it(self):
        using = engine(policy(self.MATCH, enforce=MARK, exclude=[{"owners": ["None"]}]))
        assert not marked(stored(using, cluster()))

    def test_a_running_cluster_can_still_be_updated_and_is_held_to_enforce(self):
        using = engine(policy(self.MATCH, enforce={"groups": [{"maxReplicas": {"atMost": 4}}]}))
        old = stored(engine(), cluster(group(change="maxReplicas: 2")))
        assert worker(stored(using, cluster(group(change="maxReplicas: 9")), old))["maxReplicas"] == 4


class TestSubstitution:
    def env(self, value, document=None, section="defaults", **request):
        using = engine({section: {"groups": [{"rayContainer": {"env": [{"name": "V", "value": value}]}}]}})
        return admit(
            using, document or cluster(metadata="{labels: {l: one}, annotations: {a: '${name}'}}"), **request
        )

    @pytest.mark.parametrize(
        ("value", "expected"),
        [
            ("${namespace}/${name}/${group}", "ml/train/workers"),
            ("${labels:l} ${namespaceLabels:n} ${namespaceAnnotations:m}", "one two three"),
            ("${labels:missing|a|b} ${labels:missing|}.", "a|b ."),
            ("$${name} $(HOME) $HOME", "${name} $(HOME) $HOME"),
            ("${annotations:a}", "${name}"),
        ],
    )
    def test_sources_fallbacks_and_escapes(self, value, expected):
        result = self.env(value, labels={"n": "two"}, annotations={"m": "three"})
        assert ray(worker(result.object))["env"] == [{"name": "V", "value": expected}]

    def test_a_missing_source_leaves_that_default_out_and_the_next_applies(self):
        def labels(values, **more):
            return policy({"defaults": {"metadata": {"labels": values}}}, **more)

        using = engine(labels({"a": "${labels:x}", "b": "1"}, priority=1), labels({"a": "next"}, name="low"))
        result = admit(using, cluster())
        assert result.object["metadata"]["labels"] == {"a": "next", "b": "1"}
        assert result.warnings == ["policy p: left out metadata.labels.a: the object has no label x"]

    def test_a_missing_source_under_enforce_denies(self):
        assert self.env("${namespaceLabels:x}", section="enforce").denial.endswith(
            "the namespace has no label x"
        )

    def test_a_result_that_is_not_valid_for_its_field_is_left_out(self):
        using = engine("defaults: {metadata: {labels: {a: '${annotations:a}'}}}")
        result = admit(using, cluster(metadata="annotations: {a: 'not a label'}"))
        assert result.outcome.patch == []
        assert "must be a label value" in result.warnings[0]

    def test_numbers_and_booleans_get_their_type(self):
        using = engine(
            "defaults: {groups: [{maxReplicas: '${labels:n}', rayContainer: {tty: '${labels:b}'}}]}"
        )
        result = worker(stored(using, cluster(metadata="labels: {n: '12', b: 'true'}")))
        assert (result["maxReplicas"], ray(result)["tty"]) == (12, True)

    def test_an_item_whose_identity_is_substituted_merges_by_the_result(self):
        using = engine(
            "defaults: {groups: [{template: {spec: {imagePullSecrets: [{name: '${namespace}-pull'}]}}}]}"
        )
        result = stored(using, cluster(group(pod="imagePullSecrets: [{name: ml-pull}]")))
        assert pod_spec(head(result))["imagePullSecrets"] == pod_spec(worker(result))["imagePullSecrets"]

    def test_a_generated_name_is_completed_only_where_it_is_needed(self):
        document = cluster(metadata={"name": None, "generateName": "t-"})
        assert "name" not in self.env("${namespace}", document).object["metadata"]
        one, again, other = (self.env("${name}", document, uid=uid).object for uid in "aab")
        assert ray(worker(one))["env"][0]["value"] == one["metadata"]["name"] == again["metadata"]["name"]
        assert len(one["metadata"]["name"]) == 7
        assert one["metadata"]["name"] != other["metadata"]["name"]

    SIDECAR = """
      defaults:
        groups:
          - template:
              spec:
                containers:
                  - {name: log, image: log, volumeMounts: [{name: "${volumeAt:/tmp/ray}", mountPath: /logs}]}
                volumes: [{name: ours, emptyDir: {}}]
            rayContainer: {volumeMounts: [{name: ours, mountPath: /tmp/ray}]}
    """

    def test_a_sidecar_shares_whichever_volume_the_ray_container_ends_up_with(self):
        own = group(
            pod="volumes: [{name: theirs, emptyDir: {}}]",
            ray="volumeMounts: [{name: theirs, mountPath: /tmp/ray}]",
        )
        result = stored(engine(self.SIDECAR), cluster(own))
        mounts = [
            pod_spec(each)["containers"][1]["volumeMounts"][0]["name"]
            for each in (head(result), worker(result))
        ]
        assert mounts == ["ours", "theirs"]

    def test_what_would_be_invalid_without_a_missing_value_goes_with_it(self):
        using = engine(self.SIDECAR.replace("emptyDir: {}", "secret: {secretName: '${labels:x}'}"))
        result = admit(using, cluster())
        assert pod_spec(worker(result.object))["containers"][1] == {"name": "log", "image": "log"}
        assert "volumeMounts" not in ray(worker(result.object))


class TestAuditMode:
    def test_it_changes_nothing_and_reports_what_it_would(self):
        using = engine(policy("enforce: {groups: [{maxReplicas: {atMost: 4}}]}", mode="Audit"))
        result = admit(using, cluster(group(change="maxReplicas: 9")))
        assert result.outcome.patch == []
        assert result.warnings == [
            "policy p: in Audit mode, would set spec.workerGroupSpecs[workers].maxReplicas to 4 (was 9)"
        ]
        assert result.outcome.results == (("p", "audit"),)

    def test_it_reports_a_denial_without_denying(self):
        using = engine(policy("enforce: {groups: [{maxReplicas: 4}]}", mode="Audit"))
        result = admit(using, cluster(group(change="minReplicas: 9")))
        assert result.denial is None
        assert any("would deny the request" in warning for warning in result.warnings)

    def test_it_does_not_displace_a_policy_that_applies(self):
        trial = policy("defaults: {groups: [{maxReplicas: 1}]}", "trial", mode="Audit", priority=9)
        assert (
            worker(stored(engine("defaults: {groups: [{maxReplicas: 2}]}", trial), cluster()))["maxReplicas"]
            == 2
        )


class TestLabelSelectors:
    USING = """
      defaults:
        labelSelectors:
          - {rayLabel: zone, nodeLabel: k8s/zone}
          - rayLabel: gpu
            nodeLabel: k8s/gpu
            tolerations: [{key: gpu, operator: Exists}]
            values: {L4: l4, A100: {value: a100, tolerations: [{key: dear, operator: Exists}]}}
    """

    def sides(self, result):
        spec = pod_spec(worker(result))
        return (
            worker(result).get("labels"),
            spec.get("nodeSelector"),
            [t["key"] for t in spec.get("tolerations", [])],
        )

    @pytest.mark.parametrize(
        ("own", "expected"),
        [
            (group(change="labels: {gpu: A100}"), ({"gpu": "A100"}, {"k8s/gpu": "a100"}, ["gpu", "dear"])),
            (group(pod="nodeSelector: {k8s/gpu: l4}"), ({"gpu": "L4"}, {"k8s/gpu": "l4"}, ["gpu"])),
            (group(pod="nodeSelector: {k8s/zone: b}"), ({"zone": "b"}, {"k8s/zone": "b"}, [])),
            (group(change="labels: {gpu: T4}"), ({"gpu": "T4"}, None, [])),
            (group(), (None, None, [])),
        ],
    )
    def test_either_side_fills_in_the_other(self, own, expected):
        assert self.sides(stored(engine(self.USING), cluster(own))) == expected

    def test_a_side_from_a_policy_counts(self):
        using = engine(self.USING, "defaults: {groups: [{labels: {zone: a}}]}")
        assert self.sides(stored(using, cluster())) == ({"zone": "a"}, {"k8s/zone": "a"}, [])

    def test_a_contradiction_is_left_alone_with_a_warning(self):
        result = admit(
            engine(self.USING), cluster(group(change="labels: {zone: a}", pod="nodeSelector: {k8s/zone: b}"))
        )
        assert result.outcome.patch == []
        assert result.warnings[0].endswith("label zone: 'a' contradicts its node selector k8s/zone: 'b'")

    def test_a_default_gives_way_to_the_authors_other_side(self):
        using = engine(self.USING, "defaults: {groups: [{template: {spec: {nodeSelector: {k8s/zone: b}}}}]}")
        document = cluster(group(change="labels: {zone: a}"))
        assert self.sides(stored(using, document)) == ({"zone": "a"}, {"k8s/zone": "a"}, [])
        assert "left out" in admit(using, document).warnings[0]

    def test_the_derived_side_follows_its_source_through_an_edit(self):
        old = stored(engine(self.USING), cluster(group(change="labels: {gpu: A100}")))
        edited = old | {"spec": old["spec"] | {"workerGroupSpecs": [worker(old) | {"labels": {"gpu": "L4"}}]}}
        assert self.sides(stored(engine(self.USING), edited, old)) == (
            {"gpu": "L4"},
            {"k8s/gpu": "l4"},
            ["gpu"],
        )

    def test_the_derived_side_ignores_an_edit_of_the_policy(self):
        document = cluster(group(change="labels: {gpu: A100}"))
        old = stored(engine(self.USING), document)
        assert stored(engine(self.USING.replace("a100", "other")), document, old) == old


@pytest.mark.parametrize(
    ("version", "options", "labelled", "expected"),
    [
        ("2.44.0", {}, False, "Ray 2.49 fixes this"),
        ("2.48.0", {"version": "v1"}, False, "Ray 2.49 fixes this"),
        ("2.48.0", {}, False, None),
        ("2.44.0", {"version": "v2"}, False, None),
        ("2.49.0", {"version": "v1"}, False, None),
        ("2.50.0", {}, True, "Ray 2.51 or later"),
        ("2.56.0", {"version": "v1"}, True, "autoscaler v1 cannot see group labels"),
        ("2.55.1", {}, True, "Ray 2.56 fixes this"),
        ("2.55.1", {}, False, None),
        ("2.56.0", {}, True, None),
    ],
)
def test_version_warnings_appear_only_where_they_apply(version, options, labelled, expected):
    parts = {
        "head": group(None, ray={"image": f"rayproject/ray:{version}-gpu"}),
        "spec": {"autoscalerOptions": options},
    }
    groups = [group("a", "labels: {size: big}" if labelled else "{}"), group("b")]
    warnings = admit(engine(), autoscaled(*groups, **parts)).warnings
    assert [expected in warning for warning in warnings] == ([True] if expected else [])
    assert admit(engine(), cluster(*groups, **parts)).warnings == []


@pytest.mark.parametrize(("prefix", "matches"), [("train-", True), ("serve-", False)])
def test_a_condition_on_the_name_works_with_generate_name(prefix, matches):
    match = {"conditions": ["object.metadata.name.startsWith('train-')"]}
    using = engine({"match": match, "enforce": {"metadata": {"labels": {"a": "b"}}}})
    result = stored(using, cluster(metadata={"name": None, "generateName": prefix}))
    assert ("labels" in result["metadata"], "name" in result["metadata"]) == (matches, False)
