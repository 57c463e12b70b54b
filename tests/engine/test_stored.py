"""What earlier releases stored opens whole."""

import base64
import zlib
from pathlib import Path

import pytest
import yaml

from tests.builders import RECORD, changed, cluster, defaulted, engine, group, stored

FILES = sorted((Path(__file__).parent / "stored").glob("record-*.yaml"))


@pytest.fixture(params=FILES, ids=lambda file: file.stem)
def pair(request):
    return list(yaml.safe_load_all(request.param.read_text()))


@pytest.mark.parametrize("deflated", [False, True])
def test_a_reapply_gets_every_value_back_with_no_policy_loaded(pair, deflated):
    manifest, old = pair
    if deflated:
        packed = base64.b64encode(zlib.compress(old["metadata"]["annotations"][RECORD].encode())).decode()
        old = changed(old, {"metadata": {"annotations": {RECORD: "deflate:" + packed}}})
    result = stored(engine(), changed(manifest, "spec: {suspend: true}"), old)
    assert (result["spec"], result["metadata"]["labels"]) == (old["spec"], old["metadata"]["labels"])


def test_a_refresh_with_no_policy_loaded_leaves_the_authors_values_kueues_keys_and_overrides(pair):
    manifest, old = pair
    result = stored(engine(), changed(old, "metadata: {annotations: {raypolicy.io/refresh: now}}"), old)
    gated = {"template": {"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/elastic-job"}]}}}
    kueues = {"suspend": True, "headGroupSpec": gated, "workerGroupSpecs": {0: gated | {"maxReplicas": 4}}}
    assert result["spec"] == changed(defaulted(manifest)["spec"], kueues)


def test_a_derived_value_is_derived_again_with_what_the_namespace_said_then(pair):
    _, old = pair
    result = stored(engine(), changed(old, "metadata: {labels: {team: speech}}"), old)
    assert result["metadata"]["labels"]["cost"] == "speech-west"


def test_a_record_tells_kueues_keys_from_the_authors():
    record = """{"version": 1, "for": "ml/train",
        "notKueues": {"head": [], "worker:a": ["nodeSelector:zone"]},
        "sets": [{"in": ["object"], "entries": [{"policy": "p", "role": "kueue", "value": "main",
        "path": ["metadata", "labels", "kueue.x-k8s.io/queue-name"]}]}]}"""
    metadata = {"labels": {"kueue.x-k8s.io/queue-name": "main"}, "annotations": {RECORD: record}}
    old = changed(cluster(group("a", pod="nodeSelector: {zone: x, flavor: y}")), {"metadata": metadata})
    result = stored(engine(), cluster(group("a")), defaulted(old))
    assert result["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"] == {"flavor": "y"}
