"""What a Report holds, and how it stays within its size."""

import json

from tests import builders
from webhook.audit import auditor, openreports
from webhook.audit.findings import Finding, Result
from webhook.workloads.namespaces import Namespace


def finding(name, *verdicts, policies=("p",), denial=None):
    return Finding(
        "RayCluster", "ml", name, "current", policies, (), "unaffected", (), denial, (), verdicts, ()
    )


def report(findings):
    builder = openreports.ReportBuilder("ml")
    for each in findings:
        builder.add(each, "uid")
    return builder.report()


def test_many_fields_of_one_object_are_one_result():
    engine = builders.engine("enforce: {groups: [{template: {spec: {nodeSelector: {pool: a}}}}]}")
    cluster = builders.cluster(*(builders.group(f"g{index}") for index in range(50)))
    (result,) = report([auditor.examine(engine, cluster, Namespace("ml"), 0)])["results"]
    assert (result["policy"], result["rule"], result["result"]) == ("p", "violating", "fail")
    assert result["message"].endswith("; and 46 more")


def test_a_full_report_keeps_the_worst_results_and_counts_them_all():
    stale = [finding(f"a-{index}", Result("stale", "p", "<" * 300)) for index in range(5000)]
    full = report([*stale, finding("z", Result("violating", "p", "too large"))])
    written = json.dumps(openreports.replacing(full, None, 2e9)["results"], separators=(",", ":"))
    # The API server escapes this character.
    assert 0.9 * openreports.MOST_BYTES < len(written.replace("<", "\\u003c")) <= openreports.MOST_BYTES
    assert full["results"][0]["resources"][0]["name"] == "z"
    assert full["summary"] == {"pass": 0, "fail": 1, "warn": 5000, "error": 0, "skip": 0}
    assert int(full["metadata"]["annotations"][openreports.LEFT_OUT]) == 5001 - len(full["results"])


def test_an_object_that_cannot_be_judged_is_an_error():
    (result,) = report([finding("huge", policies=(), denial="too many groups")])["results"]
    assert (result["result"], result["message"]) == ("error", "too many groups")


def test_there_is_no_report_where_no_policy_applies():
    assert report([finding("alone", policies=())]) is None


def test_a_rewrite_keeps_timestamps_and_what_others_added():
    old, new = finding("old", Result("stale", "p", "a")), finding("new", Result("stale", "p", "a"))
    stored = openreports.replacing(report([old]), None, 100)
    assert openreports.fingerprint(stored) == openreports.fingerprint(report([old]))
    stored["metadata"] |= {"resourceVersion": "7", "annotations": {"theirs": "x", openreports.LEFT_OUT: "3"}}

    written = openreports.replacing(report([old, new]), stored, 200)
    seen = {each["resources"][0]["name"]: each["timestamp"]["seconds"] for each in written["results"]}
    assert seen == {"old": 100, "new": 200}
    assert (written["metadata"]["resourceVersion"], written["metadata"]["annotations"]) == (
        "7",
        {"theirs": "x"},
    )


def test_the_authors_text_is_not_quoted():
    engine = builders.engine("{mode: Audit, enforce: {groups: [{rayStartParams: {redis-password: shared}}]}}")
    cluster = builders.cluster(builders.group(change="{rayStartParams: {redis-password: mine}}"))
    (result,) = report([auditor.examine(engine, cluster, Namespace("ml"), 0)])["results"]
    assert "redis-password" in result["message"]
    assert "mine" not in result["message"]


def test_the_authors_text_in_a_list_item_is_not_quoted():
    entry = "{select: {role: worker}, rayContainer: {env: [{name: DB, value: x}]}}"
    engine = builders.engine(f"{{mode: Audit, enforce: {{groups: [{entry}]}}}}")
    own = {"template": {"spec": {"containers": {0: {"env": [{"name": "DB", "value": "swordfish"}]}}}}}
    cluster = builders.changed(builders.cluster(builders.group()), {"spec": {"workerGroupSpecs": {0: own}}})
    messages = [
        each["message"] for each in report([auditor.examine(engine, cluster, Namespace("ml"), 0)])["results"]
    ]
    assert "env[DB]" in str(messages)
    assert "swordfish" not in str(messages)
