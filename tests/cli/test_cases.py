"""`raypolicy test`. Above all, a case that is wrong must fail."""

from xml.etree import ElementTree

import pytest

CPU = "spec.workerGroupSpecs[cpu]"
TOLERATION = {"key": "example.com/a", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture
def check(run, write, policy, cluster):
    policy("cap", "enforce: {groups: [{maxReplicas: {atMost: 20}}]}")
    policy("place", f"defaults: {{groups: [{{template: {{spec: {{tolerations: [{TOLERATION}]}}}}}}]}}")
    policy(
        "team", "match: {namespaces: [ml]}, enforce: {metadata: {labels: {team: '${namespaceLabels:team}'}}}"
    )
    write("cluster.json", cluster)

    def one(expect, flags="", **case):
        write("p/a.test.yaml", {"name": "it works", "input": "../cluster.json", "expect": expect, **case})
        return run(f"test {flags} p")

    return one


@pytest.mark.parametrize(
    ("expect", "case"),
    [
        ({"fields": {f"{CPU}.maxReplicas": 20, "spec.workerGroupSpecs[1].maxReplicas": 4}}, {}),
        ({"fields": {f"{CPU}.template.spec.tolerations[example.com/a:NoSchedule]": TOLERATION}}, {}),
        ({"fields": {f"{CPU}.template.spec.containers[ray].resources.limits.memory": "16384Mi"}}, {}),
        ({"absent": [f"{CPU}.template.spec.nodeSelector[example.com/pool]", "metadata.labels.team"]}, {}),
        ({"warnings": ["enforce set"]}, {}),
        ({"denied": "team"}, {"namespace": "ml"}),
        ({"fields": {"metadata.labels.team": "a"}}, {"namespace": {"name": "ml", "labels": {"team": "a"}}}),
        ({"unchanged": True, "warnings": []}, {"old": "../cluster.json"}),
        ({"fields": {f"{CPU}.maxReplicas": 20}}, {"created": "../cluster.json"}),
    ],
)
def test_a_true_expectation_passes(check, expect, case):
    result = check(expect, **case)
    assert (result.exit_code, result.stdout) == (0, "1 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("expect", "case", "message"),
    [
        ({"fields": {f"{CPU}.maxReplicas": 50}}, {}, "(- expected, + actual)\n     - 50\n     + 20"),
        ({"fields": {f"{CPU}.maxReplicas": "20"}}, {}, '- "20"'),
        ({"fields": {f"{CPU}.minReplicas": True}}, {}, "- true"),
        ({"fields": {"spec.suspend": False}}, {}, "+ (absent)"),
        ({"absent": [f"{CPU}.template.spec.tolerations"]}, {}, "- (absent)"),
        ({"absent": [f"{CPU}.template.spec.tolerashions"]}, {}, "did you mean tolerations?"),
        ({"absent": ["spec.workerGroupSpecs[cpus].labels"]}, {}, "there is no worker group cpus"),
        ({"absent": ["spec.workerGroupSpecs.template"]}, {}, "there is no worker group template"),
        ({"absent": ["metadata.annotations.raypolicy.io/applied"]}, {}, "in brackets"),
        ({"absent": ["spec..["]}, {}, "not a field"),
        ({"unchanged": True}, {}, f"{CPU}.maxReplicas (- expected"),
        ({"warnings": []}, {}, "unexpected warning: policy cap"),
        ({"warnings": ["no such text"]}, {}, "expected a warning with 'no such text'"),
        ({"denied": "team"}, {}, "but got: no denial"),
        ({"absent": ["spec.suspend"]}, {"namespace": "ml"}, "denied: policy team"),
        ({}, {}, "expect: is empty"),
        ({"unchanged": False}, {}, "expect: is empty"),
        ({"feilds": {"a": 1}}, {}, "did you mean fields?"),
        ({"unchanged": True}, {"input": "missing.yaml"}, "No such file"),
        ({"unchanged": True}, {"input": "cap.yaml"}, "one Ray object or Pod, not 0"),
        ({"unchanged": True}, {"input": 1}, "not a Kubernetes object"),
    ],
)
def test_a_false_or_meaningless_expectation_fails(check, expect, case, message):
    result = check(expect, **case)
    assert result.exit_code == 1
    assert result.stdout.startswith("FAIL p/a.test.yaml:1: it works\n")
    assert message in result.stdout


def test_a_failure_points_to_policies_in_audit_mode(check, policy):
    policy("label", "mode: Audit, defaults: {metadata: {labels: {a: b}}}")
    expect = {"fields": {"metadata.labels.a": "b"}}
    assert "Audit mode: label; add --assume-apply" in check(expect).stderr
    assert check(expect, "--assume-apply").exit_code == 0


def test_finding_no_cases_fails(run, policy, write):
    policy("label", "defaults: {metadata: {labels: {a: b}}}")
    write("p/.hidden/a.test.yaml", "name: not counted")
    result = run("test p")
    assert result.exit_code == 1
    assert "no cases found" in result.stdout


def test_the_cases_in_a_linked_folder_run_since_its_policies_load(check, run, write, tmp_path):
    assert check({"warnings": ["enforce set"]}).exit_code == 0
    case = {"name": "linked", "input": str(tmp_path / "cluster.json"), "expect": {"unchanged": True}}
    write("common/a.test.yaml", case)
    (tmp_path / "p/common").symlink_to(tmp_path / "common")
    assert run("test p").stdout.endswith("1 passed, 1 failed\n")


def test_junit_holds_every_case_and_a_broken_file(check, write, tmp_path):
    write("p/b.test.yaml", "a: [")
    assert check({"warnings": ["cap"]}, "--junit report.xml", name="<&\x01>").exit_code == 1
    root = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    passed, failed = root.iter("testcase")
    assert (passed.get("name"), len(passed)) == ("<&\ufffd>", 0)
    assert "not valid YAML" in failed.find("failure").text
