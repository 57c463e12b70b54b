import base64
import copy
import json
import random

import jsonpatch
import pytest

from tests.builders import (
    RECORD,
    autoscaled,
    cluster,
    container,
    engine,
    group,
    job,
    pod,
    pod_of,
    service,
    stored,
)
from webhook import records
from webhook.admission import handler, reviews
from webhook.engine import Request
from webhook.workloads.namespaces import Namespace

EVERYTHING = (
    """
    match: {conditions: ["has(object.metadata.name)"], rayVersion: ">=2"}
    defaults:
      metadata: {labels: {team: "${labels:team|none}"}}
      spec: {enableInTreeAutoscaling: true, autoscalerOptions: {version: v2, resources: {limits: {cpu: 1}}}}
      scheduler: {name: yunikorn, queue: q}
      kueue: {queue: q}
      labelSelectors: [{rayLabel: zone, nodeLabel: k8s/zone}]
      groups:
        - select: {resources: [cpu]}
          exclude: [{nodeLabels: [pool]}]
          maxReplicas: 5
          rayContainer: {env: [{name: A, value: "${group}"}], volumeMounts: [{name: v, mountPath: /v}]}
          template:
            spec:
              volumes: [{name: v, emptyDir: {}}]
              containers: [{name: log, image: log, volumeMounts: [{name: "${volumeAt:/v}", mountPath: /v}]}]
    """,
    "enforce: {groups: [{maxReplicas: {atMost: 4}}], imageMirrors: {docker.io/: m.io/}}",
    "{match: {kind: Pod}, defaults: {spec: {priorityClassName: a}, scheduler: {name: volcano, podGroup: g}}}",
    """
    match: {kind: RayJob}
    defaults: {spec: {shutdownAfterJobFinishes: true, submitterPodTemplate: {spec: {hostname: a}}}}
    """,
)


def review(document, old=None):
    request = {
        "uid": "u-1",
        "kind": {"kind": document["kind"]},
        "operation": "UPDATE" if old else "CREATE",
        "userInfo": {"username": "author"},
        "object": document,
        "oldObject": old,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def answer(using, sent):
    body = sent if isinstance(sent, bytes) else json.dumps(sent).encode()
    parsed = reviews.parse(body)
    reviews.object_to_fetch(parsed)
    return json.loads(handler.answer(using, parsed, Namespace("ml")).body)["response"]


def patched(sent, response):
    return jsonpatch.apply_patch(
        sent["request"]["object"], json.loads(base64.b64decode(response.get("patch", "W10=")))
    )


def test_an_answer_without_changes_is_minimal():
    assert answer(engine(), review(cluster())) == {"uid": "u-1", "allowed": True}


def test_a_denial_is_a_403_which_flyte_retries():
    response = answer(
        engine("enforce: {groups: [{maxReplicas: 1}]}"), review(cluster(group(change="minReplicas: 2")))
    )
    assert (response["allowed"], response["status"]["code"], response.get("patch")) == (False, 403, None)


def test_audit_mode_is_reported_in_an_audit_annotation():
    response = answer(engine("{mode: Audit, defaults: {groups: [{maxReplicas: 1}]}}"), review(cluster()))
    assert response["auditAnnotations"] == {"audit": response["warnings"][0]}


def test_warnings_stay_within_the_api_servers_limits_and_stay_text():
    labels = {f"{'k' * 50}{index}": f"${{labels:{'x' * 300}}}" for index in range(60)}
    using = engine({"defaults": {"groups": [{"select": {"role": "worker"}, "labels": labels}]}})
    warnings = answer(using, review(cluster(group("line\nbreak"))))["warnings"]
    assert max(map(len, warnings)) <= 256
    assert sum(map(len, warnings)) <= 4096
    assert all(warning.isprintable() for warning in warnings)
    assert "more warnings" in warnings[-1]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"kind": "Pod"}', json.dumps(review(pod()) | {"request": {}}).encode()]
)
def test_a_body_that_is_no_review_says_why(body):
    with pytest.raises(reviews.NotAReview, match="not an admission"):
        reviews.parse(body)


@pytest.mark.parametrize(
    ("filling", "reason"),
    [("[" * 100_000 + "]" * 100_000, "nested"), ("[" + "{}," * 400_000 + "0]", "values")],
    ids=["deep", "wide"],
)
def test_a_review_past_a_limit_is_denied(filling, reason):
    with pytest.raises(reviews.OverLimit) as raised:
        reviews.parse(json.dumps(review(cluster(spec="odd: FILLING"))).replace('"FILLING"', filling).encode())
    response = json.loads(raised.value.response)["response"]
    assert (response["uid"], response["allowed"]) == ("u-1", False)
    assert reason in response["status"]["message"]


def crowded(name, count, prefix="c"):
    return group(name, pod={"containers": [container(f"{prefix}{index}") for index in range(count)]})


EVERY_CONTAINER = {"groups": [{"template": {"spec": {"containers": [{"name": "*", "tty": True}]}}}]}
LIMITS = {
    "500 worker groups": (500, lambda count: [group(f"g{index}") for index in range(count)]),
    "128 containers": (128, lambda count: [crowded("g", count)]),
    "1000 containers": (
        99,
        lambda count: [crowded("g", count), *(crowded(name, 100) for name in "abcdefhij")],
    ),
    "256 containers": (
        55,
        lambda count: [crowded("g", count), crowded("a", 100, "a"), crowded("b", 100, "b")],
    ),
    "32 different lists": (31, lambda count: [crowded(f"g{at}", 2, f"s{at}-") for at in range(count)]),
    "200 groups": (200, lambda count: [group(f"g{at}", {"maxReplicas": at + 9}) for at in range(count)]),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_cluster_past_a_limit_is_denied(limit):
    most, groups = LIMITS[limit]
    using = engine({"defaults": EVERY_CONTAINER, "enforce": {"groups": [{"maxReplicas": {"atMost": 8}}]}})
    assert answer(using, review(cluster(*groups(most))))["allowed"]
    assert f"more than {limit}" in answer(using, review(cluster(*groups(most + 1))))["status"]["message"]


def test_each_group_may_have_a_name_of_its_own_for_its_ray_container():
    groups = [group(f"g{at}", ray={"name": f"ray-{at}"}) for at in range(300)]
    assert answer(engine({"defaults": EVERY_CONTAINER}), review(cluster(*groups)))["allowed"]


def test_many_values_for_each_of_many_groups_are_past_a_limit():
    using = engine({"defaults": {"groups": [{"labels": {f"k{index}": "v" for index in range(60)}}]}})
    groups = [group(f"g{index}") for index in range(100)]
    assert answer(using, review(cluster(*groups[:99])))["allowed"]
    assert "more than 6000 values" in answer(using, review(cluster(*groups)))["status"]["message"]


@pytest.mark.parametrize(
    "spec", [{"mode": "Audit"}, {"match": {"namespaces": ["other"]}}], ids=["audit", "elsewhere"]
)
def test_an_enforce_that_does_not_bind_an_object_never_denies_it(spec):
    pods = {"match": {"kind": "Pod"}, "enforce": {"metadata": {"labels": {"a": "b"}}}}
    using = engine({"enforce": EVERY_CONTAINER} | spec, pods)
    for document in (cluster(crowded("g", 200)), cluster(spec="workerGroupSpecs: [text]")):
        assert answer(using, review(document))["allowed"]


def test_a_fault_in_the_engine_is_not_taken_for_a_bad_record(monkeypatch):
    using = engine({"defaults": EVERY_CONTAINER})
    sent = review(cluster())
    old = patched(sent, answer(using, sent))
    monkeypatch.setattr(records, "write", lambda *_: {}["fault"])
    with pytest.raises(LookupError):
        using.decide(Request(cluster(metadata="labels: {a: b}"), Namespace("ml"), old))


def test_a_mirror_on_many_groups_is_one_warning_after_the_one_that_matters():
    using = engine("{enforce: {imageMirrors: {docker.io/: m.io/}}, defaults: {groups: [{maxReplicas: 1}]}}")
    groups = [group(f"g{index}", ray={"image": f"team/ray:{index}"}) for index in range(50)]
    assert answer(using, review(cluster(*groups, group("big", "minReplicas: 2"))))["warnings"] == [
        "policy p: left out spec.workerGroupSpecs[big].maxReplicas: "
        "KubeRay refuses minReplicas above maxReplicas",
        "policy p: enforce set template.spec.containers[0].image in groups head, big, g0 and 49 more",
    ]


def test_a_mistyped_object_is_left_to_the_api_server_unless_policy_enforces():
    sent = review(cluster(spec="workerGroupSpecs: [text]"))
    response = answer(engine("defaults: {groups: [{maxReplicas: 1}]}"), sent)
    assert response["warnings"] == ["no policy was applied, because spec.workerGroupSpecs[0] must be a map"]
    assert not answer(engine("enforce: {groups: [{maxReplicas: 1}]}"), sent)["allowed"]


ODD = [
    None,
    "",
    "text",
    "${name}",
    0,
    -1,
    2**63,
    1.5,
    True,
    [],
    [None],
    [[]],
    [{}],
    ["a"],
    {},
    {"name": {}},
    {"a": None},
    "é\0\n" * 40,
]


def damage(rng, value):
    """Replace, remove or repeat one part of a value, however deep."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    inner = value[key]
    if isinstance(inner, dict | list) and inner and rng.random() < 0.85:
        damage(rng, inner)
    elif (
        str(key).startswith(RECORD)
        and isinstance(inner, str)
        and inner.startswith('{"')
        and rng.random() < 0.8
    ):
        record = json.loads(inner)
        damage(rng, record)
        value[key] = json.dumps(record)
    elif rng.random() < 0.2:
        del value[key]
    elif isinstance(value, list) and rng.random() < 0.3:
        value.append(copy.deepcopy(inner))
    else:
        value[key] = copy.deepcopy(rng.choice(ODD))


def odd_reviews(seed, count):
    using, rng = engine(*EVERYTHING), random.Random(seed)
    rich = group(
        change="{labels: {zone: a}, replicas: 1}", pod="tolerations: [{key: a}]", ray="env: [{name: B}]"
    )
    written = [
        cluster(rich, group("b")),
        autoscaled(rich),
        job(of=cluster(rich)),
        service(of=cluster(rich)),
        pod(),
    ]
    live = [stored(using, each) for each in written]
    bases = [
        *map(review, (*written, *live, pod_of(live[0], 0))),
        *map(review, written, live, strict=True),
        *map(review, live, live, strict=True),
    ]
    texts = [json.dumps(each) for each in bases]
    for _ in range(count):
        sent = json.loads(rng.choice(texts))
        for _ in range(rng.randint(1, 3)):
            request = sent.get("request")
            parts = (
                [request.get(key) for key in ("object", "object", "oldObject")]
                if isinstance(request, dict)
                else []
            )
            damage(rng, rng.choice([sent, *(part for part in parts * 3 if isinstance(part, dict) and part)]))
        yield using, sent


def test_ten_thousand_odd_reviews_cause_no_error():
    answered = 0
    for using, sent in odd_reviews(seed=1, count=10_000):
        try:
            response = answer(using, sent)
        except reviews.NotAReview:
            continue
        answered += 1
        assert response["allowed"] or response["status"]["message"]
    assert answered > 7000


def test_every_recorded_review_gets_a_patch_that_applies_and_then_none(shared):
    using = engine(*EVERYTHING)
    for file in sorted((shared / "reviews").glob("*.json")):
        sent = json.loads(file.read_text())
        response = answer(using, sent)
        assert response["allowed"], file.name
        sent["request"]["object"] = patched(sent, response)
        assert "patch" not in answer(using, sent), file.name
