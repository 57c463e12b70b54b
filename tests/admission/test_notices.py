"""Which answers call for an Event, on what, and what it says."""

import json

import pytest

from tests import builders
from webhook.admission import handler, notices, reviews
from webhook.admission.notices import Subject
from webhook.workloads.namespaces import Namespace

CAP = "enforce: {groups: [{maxReplicas: {atMost: 8}}]}"
DENY = "enforce: {scheduler: {name: volcano}}"
JOB = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "job", "uid": "job-uid", "controller": True}


def big(metadata="{}"):
    return builders.cluster(builders.group(change="{maxReplicas: 50}"), metadata=metadata)


def answered(policy, document, old=None, **more):
    request = {"uid": "request", "namespace": "ml", "name": document["metadata"].get("name", "")}
    request |= {"operation": "UPDATE" if old else "CREATE", "kind": {"kind": document["kind"]}}
    request |= {"object": document, "oldObject": old, **more}
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    review = reviews.parse(json.dumps(body).encode())
    return review, handler.answer(builders.engine(policy, apis=frozenset()), review, Namespace("ml")).outcome


def test_a_request_without_findings_hands_nothing_on():
    assert answered("defaults: {metadata: {labels: {a: b}}}", big())[1] is None


@pytest.mark.parametrize(
    ("policy", "more"),
    [(CAP, {"dryRun": True}), (CAP + "\nmode: Audit", {}), (DENY, {})],
    ids=["a dry run", "Audit mode", "a denial that the author sees"],
)
def test_no_event_for(policy, more):
    assert notices.fingerprint(*answered(policy, big(), **more)) is None


def test_an_update_names_the_stored_object():
    old = builders.cluster(builders.group(change="{maxReplicas: 4}"), metadata="{uid: stored}")
    (notice,) = notices.of(*answered(CAP, big(), old))
    assert notice.subject == Subject("ray.io/v1", "RayCluster", old["metadata"]["name"], "stored")


def test_an_operators_retries_are_one_event_whatever_it_names_them():
    one, other = (answered(DENY, big({"name": name, "ownerReferences": [JOB]})) for name in "ab")
    assert notices.fingerprint(*one) == notices.fingerprint(*other) is not None
    (notice,) = notices.of(*one)
    assert (notice.subject.uid, notice.reason) == ("job-uid", "PolicyDenied")


def test_a_controllers_pods_share_one_event_on_it():
    policy = "{match: {kind: Pod}, enforce: {spec: {nodeSelector: {pool: a}}}}"
    owner = JOB | {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    pods = (
        builders.pod("{nodeSelector: {pool: b}}", {"name": name, "ownerReferences": [owner]}) for name in "ab"
    )
    one, other = (answered(policy, pod) for pod in pods)
    assert notices.fingerprint(*one) == notices.fingerprint(*other) is not None
    assert [notice.subject.kind for notice in notices.of(*one)] == ["ReplicaSet"]


def test_the_authors_text_is_not_quoted_since_more_people_read_events():
    policy = "enforce: {groups: [{rayStartParams: {node-name: shared}}]}"
    review, outcome = answered(
        policy, builders.cluster(builders.group(change="{rayStartParams: {node-name: mine}}"))
    )
    assert "mine" in outcome.warnings[-1]
    (notice,) = notices.of(review, outcome)
    assert "node-name" in notice.message
    assert "mine" not in notice.message


@pytest.mark.parametrize(
    "references", [7, [7], [JOB | {"uid": 7}], [JOB | {"name": "x" * 300}], [JOB | {"uid": ""}]]
)
def test_a_malformed_owner_is_none(references):
    assert notices.controller_of({"ownerReferences": references}) is None
