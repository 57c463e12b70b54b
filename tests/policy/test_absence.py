"""Where `absent` may stand, and the load errors for what could never have an effect."""

import jsonschema
import pytest

from tests.builders import data, policy, policy_set
from webhook.policy import grammar, json_schema, loader

GONE = {"absent": True}


def in_pod(fields, section="enforce"):
    return {section: {"groups": [{"template": {"spec": data(fields)}}]}}


def in_group(fields, section="enforce"):
    return {section: {"groups": [data(fields)]}}


@pytest.fixture(scope="module")
def editor():
    return jsonschema.Draft7Validator(json_schema.json_schema())


@pytest.mark.parametrize(
    "spec",
    [
        in_pod("nodeSelector: {pool: {absent: true}}"),
        in_pod("nodeSelector: {absent: true}"),
        in_pod("nodeSelector: {absent: 'true'}", "defaults"),
        in_pod("nodeSelector: {pool: null}", "defaults"),
        in_pod("tolerations: [{key: spot, absent: true}, {operator: Exists, absent: true}, {key: spot}]"),
        in_pod("initContainers: [{name: '*', absent: true}]"),
        in_pod("initContainers: [{name: wait-gcs-ready, image: own}]"),
        in_pod("volumes: [{name: scratch, emptyDir: {}}]"),
        in_group("template: {metadata: {labels: {template: {absent: true}}}}"),
        in_group(
            "rayContainer: {livenessProbe: {absent: true}, envFrom: [{secretRef: {name: a}, absent: true}]}"
        ),
        in_group("rayContainer: {securityContext: {capabilities: {add: [{value: NET_RAW, absent: true}]}}}"),
    ],
)
def test_these_load_and_an_editor_accepts_them(spec, editor):
    assert policy_set(spec).policies
    editor.validate(policy(spec))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (in_pod("nodeSelector: {pool: null}"), r"nodeSelector.pool: null changes nothing.*\{absent: true\}"),
        (in_pod("tolerations: []"), r"tolerations: this is empty.*\{absent: true\}"),
        (in_group("rayContainer: {securityContext: {}}"), "securityContext: this is empty"),
        (in_group("select: {role: head}"), r"groups\[0\]: this is empty"),
        (in_pod("containers: [{name: logs}]"), "a name alone changes nothing"),
        (in_group("{select: {role: head}, maxReplicas: 3}", "defaults"), "a field of worker groups"),
        (in_group("{select: {role: worker}, serviceType: NodePort}"), "a field of the head"),
        (in_pod("initContainers: [{name: wait-gcs-ready, tty: true}]"), "no template has it.*rayContainer"),
        (in_pod("containers: [{name: autoscaler, tty: true}]", "defaults"), "set spec.autoscalerOptions"),
        (in_pod("hostNetwork: {absent: true}", "defaults"), "only under enforce"),
        (in_pod("volumes: [{name: a, absent: true}]", "defaults"), "only under enforce"),
        (in_pod("volumes: [{name: a, emptyDir: {medium: {absent: true}}}]"), "merges whole"),
        (in_pod("hostNetwork: {absent: false}"), "can only be true"),
        (in_pod("nodeSelector: {absent: true, pool: a}"), "in place of a whole value"),
        (in_pod("volumes: [{name: a, emptyDir: {}, absent: true}]"), "leave emptyDir out"),
        (in_pod("volumes: [{absent: true}]"), "say which item to remove, by name"),
        (in_pod("volumes: [{name: '${name}', absent: true}]"), "substitution does not work"),
        (in_pod("containers: [{name: '*', absent: true}]"), "a pod needs its containers"),
        (in_pod("containers: {absent: true}"), "cannot be removed as a whole"),
        (in_group("rayContainer: {image: {absent: true}}"), "cannot be removed as a whole"),
        (in_group("rayContainer: {args: [{absent: true}]}"), "have no names"),
        (in_group("absent: true"), "under the fields"),
        ("enforce: {metadata: {annotations: {absent: true}}}", "cannot be removed as a whole"),
        ("enforce: {scheduler: {queue: {absent: true}}}", "only under metadata, spec and groups"),
        ("enforce: {imageMirrors: {'*.gcr.io/': m.io/}}", "a star can only stand for the registry"),
    ],
)
def test_these_are_refused_with_what_to_write(spec, message):
    with pytest.raises(loader.InvalidPolicies, match=message):
        policy_set(spec)


def marked_bodies(shape, depth):
    """Yield a value of a shape with the mark in each place that it could be written."""
    yield GONE
    if depth and shape.type == "list":
        for inner in marked_bodies(shape.item, depth - 1):
            yield [{"name": "a"} | inner if shape.identity == ("name",) else inner]
    elif depth:
        for key, field in ({"a": shape.item} if shape.item else shape.fields).items():
            yield from ({key: inner} for inner in marked_bodies(field, depth - 1))


@pytest.mark.parametrize("kind", grammar.TARGETS)
def test_the_mark_anywhere_loads_as_a_setting_or_is_a_load_error(kind):
    loaded = 0
    for body in marked_bodies(grammar.policy(kind).at(("spec", "enforce")), 7):
        try:
            (compiled,) = policy_set({"match": {"kind": kind}, "enforce": body}).policies
        except loader.InvalidPolicies:
            continue
        assert compiled.enforce.settings or compiled.enforce.groups[0].settings, body
        loaded += 1
    assert loaded
