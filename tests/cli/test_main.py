"""What holds for every command: help, exit statuses, colour and completion."""

import copy
import functools
import json
import operator
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from webhook.cli.main import main

COMMANDS = main.list_commands(None)
LABEL = "defaults: {metadata: {labels: {a: b}}}"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_opens_as_the_list_of_commands_does(run, command):
    text = run(f"{command} --help").stdout
    assert f"raypolicy {command}" in text.partition("Example")[2]
    assert f"{command:<10}  {text.splitlines()[2].strip()}" in run("--help").stdout


def test_the_version_is_the_packages(run):
    assert run("--version").stdout == f"raypolicy {metadata.version('raypolicy')}\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("aply", 2, "did you mean apply?"),
        ("apply c.json", 2, "--policies"),
        ("apply -p p", 2, "give a file"),
        ("apply -p missing c.json", 2, "does not exist"),
        ("apply -p p -o xml c.json", 2, "'xml' is not one of"),
        ("apply -p p -n Not_A_Name c.json", 2, "--namespace"),
        ("apply -p p --old - -", 2, "only once"),
        ("audit -p p --context prod c.json", 2, "not both"),
        ("audit -p p --namespaces c.json", 2, "for use with files"),
        ("apply -p p empty", 1, "no objects in empty"),
        ("apply -p empty c.json", 1, "no policies in empty"),
        ("apply -p c.json c.json", 1, "c.json:1: this is not a policy"),
        ("apply -p p --namespaces c.json c.json", 1, "holds no Namespace"),
        ("explain -p p p/label.yaml", 1, "no Ray object or Pod"),
        ("test --junit missing/report.xml p", 1, "No such file"),
        ("status --kubeconfig c.json", 1, "cannot use the kubeconfig"),
        ("audit -p p --kubeconfig c.json", 1, "cannot use the kubeconfig"),
    ],
)
def test_a_mistake_gets_a_message_and_its_exit_status(run, write, policy, cluster, line, status, message):
    policy("label", LABEL)
    write("c.json", cluster)
    write("empty/notes.txt", "")
    result = run(line)
    assert result.exit_code == status
    assert message in result.stderr


def test_colour_shows_only_on_a_terminal(run, policy, cluster):
    policy("label", LABEL)
    line = "apply -p p -o diff -"
    assert "\x1b[32m+" in run(line, cluster, color=True).stdout
    assert "\x1b" not in run(line, cluster).stdout
    assert "\x1b" not in run(line, cluster, color=True, env={"NO_COLOR": "1"}).stdout


def test_control_characters_in_a_manifest_are_shown_and_not_obeyed(run, policy, cluster):
    policy("label", LABEL)
    cluster["metadata"]["name"] = "a\x1b[2J\nb"
    assert run("explain -p p -", cluster, color=True).stdout.startswith("RayCluster default/a\\x1b[2J\\nb (")


@pytest.mark.parametrize("command", ["validate p", "apply -p p -"])
def test_control_characters_in_a_broken_policy_are_shown_and_not_obeyed(run, policy, cluster, command):
    policy("label", '"a\\e[2J": 1')
    assert "a\\x1b[2J" in run(command, cluster, color=True).stderr


@pytest.mark.parametrize(
    ("words", "offered"), [("ap", ["apply"]), ("apply -o ", ["yaml", "json", "diff", "patch"])]
)
def test_bash_completes_commands_and_values(words, offered):
    script = f"""
        source <(raypolicy completion bash)
        COMP_WORDS=(raypolicy {words}) COMP_CWORD={words.count(" ") + 1}
        _raypolicy_completion raypolicy
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
    done = subprocess.run(
        ["bash", "-c", script], env={"PATH": path}, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == offered


def test_apply_loads_neither_the_server_nor_a_cluster_client(policy, write, cluster):
    arguments = ["apply", "-p", str(policy("label", LABEL)), str(write("c.json", cluster))]
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import webhook.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    modules = set(done.stdout.splitlines()[-1].split())
    assert "webhook.engine" in modules
    assert not modules & {"webhook.server", "webhook.cluster", "cel_expr_python", "kubernetes"}


def test_validate_lists_every_error_with_its_place_and_fix(run, policy):
    policy("one", "defaults: {spec: {autoscalerOptions: {upscalingMod: Default}}}")
    policy("two", "defaults: {metadata: {labels: {version: 1.10}}}")
    result = run("validate p")
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        "p/one.yaml:4: spec.defaults.spec.autoscalerOptions.upscalingMod: "
        "unknown field; did you mean upscalingMode?",
        'p/two.yaml:4: spec.defaults.metadata.labels.version: must be a string; put it in quotes: "1.10"',
        "2 errors",
    ]


def test_validate_fails_on_warnings_only_when_strict(run, policy):
    policy("one", LABEL)
    policy("two", LABEL.replace("a: b", "a: c"))
    result = run("validate p")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "2 policies are valid, with 1 warning")
    assert result.stderr.startswith("Warning: p/")
    assert run("validate --strict p").exit_code == 1


def test_explain_names_each_action_its_source_and_each_failed_condition(run, policy, cluster):
    policy("cap", "enforce: {groups: [{maxReplicas: {atMost: 20}}]}")
    policy("label", LABEL)
    policy("version", "defaults: {spec: {rayVersion: '2.0.0'}}")
    policy("team", "defaults: {metadata: {labels: {team: '${namespaceLabels:team}'}}}")
    policy("elsewhere", "match: {namespaces: [ml]}, " + LABEL)
    (report,) = json.loads(run("explain -p p -o json -", cluster).stdout)
    assert {(each["action"], each["field"], each["source"]) for each in report["decisions"]} == {
        ("overridden", "spec.workerGroupSpecs[cpu].maxReplicas", "p/cap.yaml:4"),
        ("kept", "spec.workerGroupSpecs[gpu].maxReplicas", "p/cap.yaml:4"),
        ("set", "metadata.labels.a", "p/label.yaml:4"),
        ("kept", "spec.rayVersion", "p/version.yaml:4"),
        ("guarded", "metadata.labels.team", "p/team.yaml:4"),
    }
    text = run("explain -p p -", cluster).stdout
    assert "50 -> 20 enforced by cap (p/cap.yaml:4)" in text
    assert "Not matched:\n  elsewhere: namespaces: default is none of ml" in text


def test_explain_credits_a_stored_clusters_values_to_the_policy_that_set_them(run, policy, cluster):
    policy("label", LABEL)
    stored = json.loads(run("apply -p p -o json -", cluster).stdout)
    stored["metadata"]["uid"] = "1"
    policy("label", LABEL.replace("a: b", "a: c"))
    assert run("explain -p p -", stored).stdout.splitlines() == [
        "RayCluster default/train (STORED)",
        "Matched: label",
        "  held       metadata.labels.a",
        '             "b" from label',
    ]


def places(value, path=()):
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, step)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, step))


@pytest.mark.parametrize("command", ["apply -o diff", "explain", "audit -o wide"])
def test_a_wrong_value_anywhere_in_a_manifest_gives_no_traceback(run, policy, cluster, command):
    policy("gang", "defaults: {scheduler: {name: volcano}}, enforce: {groups: [{maxReplicas: {atMost: 9}}]}")
    stored, statuses = json.loads(run("apply -p p -o json -", cluster).stdout), set()
    for place in places(stored):
        for wrong in (None, "x", [{}]):
            broken = copy.deepcopy(stored)
            functools.reduce(operator.getitem, place[:-1], broken)[place[-1]] = wrong
            statuses.add(run(f"{command} -p p -", broken).exit_code)
    assert statuses == {0, 1}
