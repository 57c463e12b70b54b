import os
import textwrap

import jsonschema
import pytest
import yaml

from webhook.policy import json_schema, linter, loader

HEADER = "apiVersion: raypolicy.io/v1\nkind: RayPolicy\nmetadata: {name: %s}\nspec:\n"


def text(spec, name="p"):
    return HEADER % name + textwrap.indent(textwrap.dedent(spec).strip("\n"), "  ") + "\n"


def problems(*specs):
    files = {f"{index}.yaml": text(spec, f"p{index}").encode() for index, spec in enumerate(specs)}
    try:
        return [str(problem) for problem in linter.lint(loader.parse(files))]
    except loader.InvalidPolicies as error:
        return [str(problem) for problem in error.problems]


def in_pod(fields):
    return f"defaults: {{groups: [{{template: {{spec: {{{fields}}}}}}}]}}"


def test_every_error_is_listed_with_its_line_field_and_fix():
    assert problems("""
        defaults:
          spec:
            autoscalerOptions:
              upscalingMode: conservative
              idleTimeoutSecond: 5
          groups:
            - rayContainer:
                env:
                  - name: A
                    value: 1.10
    """) == [
        "0.yaml:8: spec.defaults.spec.autoscalerOptions.upscalingMode: "
        "must be one of Default, Aggressive, Conservative; did you mean Conservative?",
        "0.yaml:9: spec.defaults.spec.autoscalerOptions.idleTimeoutSecond: "
        "unknown field; did you mean idleTimeoutSeconds?",
        "0.yaml:14: spec.defaults.groups[0].rayContainer.env[0].value: "
        'must be a string; put it in quotes: "1.10"',
    ]


SHAPE_ERRORS = [
    (in_pod("nodeSelecter: {a: b}"), "did you mean nodeSelector?"),
    (in_pod("node_selector: {a: b}"), "did you mean nodeSelector?"),
    (in_pod("volumes: [{name: v, emptyDir: {medum: Memory}}]"), "did you mean medium?"),
    (in_pod("tolerations: [{key: a, operator: exists}]"), "did you mean Exists?"),
    (in_pod("tolerations: {key: a}"), "must be a list"),
    (in_pod("hostNetwork: 'true'"), "remove the quotes"),
    (in_pod("containers: [{image: a}]"), "name is required"),
    ("defaults: {groups: [{maxReplicas: -1}]}", "at least 0"),
    ("defaults: {groups: [{minReplicas: 1}]}", "use enforce"),
    ("defaults: {groups: [{maxReplicas: {atMost: 1}}]}", "only under enforce"),
    ("defaults: {imageMirrors: {a/: b/}}", "belongs in enforce"),
    ("defaults: {metadata: {name: a}}", "no policy sets a name"),
    ("defaults: {spec: {workerGroupSpecs: []}}", "under groups"),
    ("enforce: {groups: [{replicas: 1}]}", "autoscaler own"),
    ("enforce: {spec: {suspend: true}}", "no policy suspends"),
    ("enforce: {groups: [{resources: {GPU: 1}}]}", "in quotes"),
    ("enforce: {groups: [{rayContainer: {livenessProbe: {periodSeconds: {atMost: 1}}}}]}", "merges whole"),
    ("defaults: {scheduler: {name: vulcano}}", "did you mean volcano?"),
    ("match: {kind: Pod}\ndefaults: {spec: {restartPolicy: Never}}", "use enforce"),
    ("match: {kind: RayJob}\ndefaults: {groups: []}", "RayCluster policy"),
    ("match: {kind: RayJob}\ndefaults: {spec: {backoffLimit: 1}}", "use enforce"),
]
DEEPER_ERRORS = [
    (in_pod("nodeSelector: {a: 'not valid'}"), "must be a label value"),
    (in_pod("nodeSelector: {'a b': c}"), "the key must be"),
    (in_pod("tolerations: [{key: a, operator: Exists, value: b}]"), "leave the value out"),
    (in_pod("volumes: [{name: v}]"), "exactly one source"),
    (in_pod("volumes: [{name: v, emptyDir: {}}, {name: v, emptyDir: {}}]"), "same name"),
    (in_pod("resources: {limits: {cpu: 1 core}}"), "must be a quantity"),
    (in_pod("hostname: '${nmae}'"), "unknown substitution ${nmae}"),
    (in_pod("hostname: '${name'"), "not closed"),
    (in_pod("hostname: '${taskGroup}'"), "unknown substitution"),
    ("defaults: {groups: [{maxReplicas: '1${name}'}]}", "one whole substitution"),
    ("defaults: {groups: [{maxReplicas: '${labels:a|many}'}]}", "with its fallback"),
    ("defaults: {metadata: {annotations: {raypolicy.io/skip: a}}}", "belongs to raypolicy"),
    ("enforce: {groups: [{maxReplicas: {atMost: 1, atLeast: 2}}]}", "atLeast is above atMost"),
    ("enforce: {imageMirrors: {a/: b}}", "end both sides"),
    ("defaults: {scheduler: {name: custom}}", "needs a schedulerName"),
    ("defaults: {scheduler: {name: scheduler-plugins, queue: q}}", "has no queues"),
    ("defaults: {scheduler: {name: kai-scheduler, gang: false}}", "always schedules"),
    ("defaults: {scheduler: {name: volcano, queue: Upper}}", "lowercase"),
    ("match: {rayVersion: '2.51'}", "version range"),
    ("match: {owners: [rayjob]}", "did you mean RayJob?"),
    ("match: {namespaces: []}", "is empty"),
    ("exclude: [{}]", "is empty"),
    ("match: {conditions: ['objekt.a']}", "invalid CEL"),
    ("match: {conditions: ['1 + 1']}", "true or false"),
    (
        "match: {kind: Pod}\ndefaults: {spec: {containers: [{name: '*', imagePullPolicy: Never}]}}",
        "use enforce",
    ),
]


@pytest.mark.parametrize(("spec", "expected"), SHAPE_ERRORS + DEEPER_ERRORS)
def test_a_mistake_is_one_error_that_says_what_to_do(spec, expected):
    with pytest.raises(loader.InvalidPolicies) as raised:
        loader.parse({"p.yaml": text(spec).encode()})
    assert [expected in problem.message for problem in raised.value.problems] == [True]


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft7Validator(json_schema.json_schema())


@pytest.mark.parametrize("spec", [spec for spec, _ in SHAPE_ERRORS])
def test_the_json_schema_refuses_what_has_the_wrong_shape(schema, spec):
    assert not schema.is_valid(yaml.safe_load(text(spec)))


@pytest.mark.parametrize(
    "spec",
    [
        "enforce: {groups: [{maxReplicas: {atMost: '${labels:a|3}'}, rayContainer: {tty: '${labels:b}'}}]}",
        "defaults: {labelSelectors: [{rayLabel: a, nodeLabel: b, values: {c: d, e: {value: f}}}]}",
        "defaults: {spec: null, metadata: {labels: {a: null}}, groups: [{maxReplicas: 1}]}",
        "match: {kind: Pod}\ndefaults: {scheduler: {name: volcano, podGroup: '${name}'}}",
    ],
)
def test_the_json_schema_accepts_what_loads(schema, spec):
    assert problems(spec) == []
    schema.validate(yaml.safe_load(text(spec)))


@pytest.mark.parametrize("target", ["RayCluster", "Pod"])
def test_the_json_schema_knows_that_only_a_teams_policy_has_a_namespace(schema, target):
    platforms = yaml.safe_load(text(f"match: {{kind: {target}}}"))
    teams, in_ml = platforms | {"kind": "NamespacedRayPolicy"}, {"metadata": {"name": "p", "namespace": "ml"}}
    schema.validate(teams | in_ml)
    schema.validate(teams)  # `kubectl apply -n` supplies the namespace.
    assert not schema.is_valid(platforms | in_ml)
    assert not schema.is_valid(teams | {"spec": {"priorty": 1}})


def test_something_else_in_the_directory_is_an_error_as_is_a_name_used_twice():
    files = {
        "a.yaml": text("priority: 1").encode(),
        "b.yaml": (text("priority: 2") + "---\nkind: Pod\n").encode(),
    }
    with pytest.raises(loader.InvalidPolicies) as raised:
        loader.parse(files)
    assert [str(problem).partition(",")[0] for problem in raised.value.problems] == [
        "b.yaml:3: metadata.name: p is already defined at a.yaml:3; rename one",
        "b.yaml:7: this is not a policy",
    ]


def test_a_mounted_config_map_is_read_once_and_test_cases_not_at_all(tmp_path):
    (tmp_path / "..2027").mkdir()
    (tmp_path / "..2027/a.yaml").write_text(text("priority: 1"))
    (tmp_path / "..data").symlink_to("..2027")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    (tmp_path / "a.test.yaml").write_text("not: a policy")
    (tmp_path / "team").mkdir()
    (tmp_path / "team/b.yml").write_text(text("priority: 1", "b"))
    os.symlink(tmp_path, tmp_path / "team/loop")
    assert [policy.name for policy in loader.load([tmp_path]).policies] == ["p", "b"]


def test_a_missing_directory_is_an_error(tmp_path):
    with pytest.raises(loader.InvalidPolicies, match="No such file"):
        loader.load([tmp_path / "missing"])


@pytest.mark.parametrize(
    ("one", "other", "warns"),
    [
        ("match: {}", "match: {}", True),
        ("priority: 1", "match: {}", False),
        ("match: {namespaces: [a]}", "match: {namespaces: [b]}", False),
        ("match: {namespaces: [a-1]}", "match: {namespaces: [a-*]}", True),
        ("match: {namespaces: [a-*]}", "match: {namespaces: [b-*]}", False),
        ("match: {namespaces: [a]}", "exclude: [{namespaces: [a]}]", False),
        ("match: {selector: {matchLabels: {a: b}}}", "match: {selector: {matchLabels: {a: c}}}", False),
        ("match: {selector: {matchLabels: {a: b}}}", "match: {selector: {matchLabels: {c: d}}}", True),
        ("match: {owners: [RayJob]}", "match: {owners: [None]}", False),
    ],
)
def test_equal_priorities_that_can_meet_get_a_warning(one, other, warns):
    found = problems(
        *(f"{head}\ndefaults: {{groups: [{{maxReplicas: {n}}}]}}" for n, head in enumerate((one, other)))
    )
    assert ["has the same priority" in problem for problem in found] == ([True] if warns else [])


def test_a_pod_policy_for_rays_labels_needs_owners():
    spec = "match: {kind: Pod, selector: {matchLabels: {ray.io/node-type: worker}}%s}\n"
    spec += "defaults: {spec: {hostname: a}}"
    assert "add owners: [RayCluster]" in problems(spec % "")[0]
    assert problems(spec % ", owners: [RayCluster]") == []


def test_a_file_without_a_policy_gets_a_warning():
    found = linter.lint(loader.parse({"empty.yaml": b"# nothing yet\n---\n"}))
    assert list(map(str, found)) == ["empty.yaml: this file holds no policy"]


@pytest.mark.parametrize(("value", "flaws"), [("a: [b", 1), ("just text", 1), ("pip: [torch]", 0)])
def test_a_jobs_runtime_environment_must_be_a_yaml_map(value, flaws):
    spec = f"{{match: {{kind: RayJob}}, defaults: {{spec: {{runtimeEnvYAML: '{value}'}}}}}}"
    assert len(problems(spec)) == flaws
