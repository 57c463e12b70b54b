"""Values that the decoder takes, but that are too deep to walk. Compiled code has no limit of its own."""

import json

import pytest

from tests.builders import RECORD, cluster, engine, group, pod_spec, stored, worker
from tests.server.harness import review
from webhook.admission import handler, reviews
from webhook.workloads.namespaces import Namespace

VOLUME = "groups: [{template: {spec: {volumes: [{name: v, %s}]}}}]"


def deep(leaf):
    return b'{"a":' * 5000 + leaf + b"}" * 5000


def answer(using, document, old=None):
    body = review(document, **({"operation": "UPDATE", "oldObject": old} if old else {}))
    body = body.replace(b'"NEW"', deep(b"1")).replace(b'"OLD"', deep(b"2"))
    return json.loads(handler.answer(using, reviews.parse(body), Namespace("ml")).body)["response"]


def with_volume(source):
    volume = {"name": "v", "emptyDir": {"deep": source}}
    return cluster(group(pod={"volumes": [volume], "securityContext": {"deep": source}}))


@pytest.mark.parametrize(
    ("policy", "old"),
    [
        ("enforce: {%s}" % (VOLUME % "emptyDir: {}"), with_volume("OLD")),
        ("enforce: {groups: [{template: {spec: {securityContext: {absent: true}}}}]}", None),
        (
            "{match: {conditions: ['object.spec == object.spec']}, enforce: {spec: {rayVersion: '2.56.0'}}}",
            None,
        ),
    ],
    ids=["compared", "removed", "read by CEL"],
)
def test_a_deep_value_that_policy_has_to_walk_is_denied(policy, old):
    assert "nested" in answer(engine(policy), with_volume("NEW"), old)["status"]["message"]


def test_one_that_no_policy_reads_is_left_to_the_api_server():
    assert answer(engine("defaults: {metadata: {labels: {a: b}}}"), with_volume("NEW"))["allowed"]


def test_a_record_with_a_deep_template_counts_as_damaged():
    using = engine("defaults: {%s}" % (VOLUME % "emptyDir: {}"))
    live = stored(using, cluster())
    annotations = live["metadata"]["annotations"]
    annotations[RECORD] = annotations[RECORD].replace(
        '"value":', f'"template":{deep(b"1").decode()},"value":'
    )
    assert pod_spec(worker(stored(using, cluster(), live)))["volumes"] == [{"name": "v", "emptyDir": {}}]
