"""What is left of a key when its last item is commented out, or its template variable is unset."""

import pytest

from tests.policy.test_loader import in_pod, problems

NO_VALUE = "has no value; give it one, or remove the key"
EXEMPTS_ALL = "is empty, so it would exempt everything; say what it exempts, or remove the entry"
BODY = "\nenforce: {groups: [{maxReplicas: {atMost: 1}}]}"
MATCH_KEYS = ["kind", "namespaces", "namespaceSelector", "selector", "owners", "rayVersion", "conditions"]
SELECT_KEYS = ["role", "names", "resources", "nodeLabels", "autoscaling"]


def only_problem(spec):
    (problem,) = problems(spec)
    return problem.split(": ", 1)[1]


def in_group(fields):
    return f"enforce: {{groups: [{{maxReplicas: 1, {fields}}}]}}"


def tie(values):
    return f"defaults: {{labelSelectors: [{{rayLabel: a, nodeLabel: b, values: {values}}}]}}"


def test_commenting_out_the_last_excluded_namespace_is_an_error_at_its_line():
    spec = "exclude:\n  - namespaces:\n    # - old" + BODY
    assert problems(spec) == [f"0.yaml:6: spec.exclude[0].namespaces: {NO_VALUE}"]


@pytest.mark.parametrize("key", MATCH_KEYS)
def test_no_key_that_picks_objects_may_be_null(key):
    assert only_problem(f"match: {{{key}: null}}" + BODY) == f"spec.match.{key}: {NO_VALUE}"
    assert only_problem(f"exclude: [{{{key}: null}}]" + BODY) == f"spec.exclude[0].{key}: {NO_VALUE}"


@pytest.mark.parametrize("key", SELECT_KEYS)
def test_no_key_that_picks_groups_may_be_null(key):
    assert only_problem(in_group(f"select: {{{key}: null}}")).endswith(f"select.{key}: {NO_VALUE}")
    assert only_problem(in_group(f"exclude: [{{{key}: null}}]")).endswith(f"exclude[0].{key}: {NO_VALUE}")


@pytest.mark.parametrize(
    "entry",
    [
        "{}",
        "{kind: RayCluster}",
        "{conditions: []}",
        "{selector: {}}",
        "{namespaceSelector: {matchLabels: {}, matchExpressions: []}}",
        "{kind: RayCluster, selector: {matchLabels: {}}, conditions: []}",
    ],
)
def test_an_exclusion_must_say_what_it_exempts(entry):
    assert only_problem(f"exclude: [{entry}]" + BODY) == f"spec.exclude[0]: {EXEMPTS_ALL}"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (in_group("exclude: [{}]"), EXEMPTS_ALL),
        (in_group("exclude: [null]"), "must be a map"),
        (in_group("select: {names: []}"), "is empty"),
        (in_group("select: {resources: ['']}"), "must be at least one character"),
        ("exclude: [null]", "must be a map"),
        ("exclude: [{kind: RayJob, namespaces: [a]}]", "write owners: [RayJob]"),
        ("exclude: [{rayVersion: ''}]", "must be a version range"),
        ("match: {rayVersion: ' , '}", "must be a version range"),
        ("match: {namespaces: ['']}", "must be at least one character"),
        ("match: {conditions: ['']}", "is empty"),
        ("match: {selector: {matchLabels: null}}", NO_VALUE),
        ("match: {selector: {matchLabels: {team: null}}}", NO_VALUE),
        ("match: {namespaceSelector: {matchExpressions: null}}", NO_VALUE),
        ("match: {selector: {matchExpressions: [{key: a, operator: NotIn, values: null}]}}", "need them"),
        (tie("null"), NO_VALUE),
        (tie("{}"), "is empty"),
        (tie("{spot: null}"), NO_VALUE),
        (in_pod("tolerations: [{key: null, operator: Exists}]"), NO_VALUE),
        ("enforce: {spec: {networkPolicy: {head: {ingressRules: [{from: null}]}}}}", NO_VALUE),
        ("enforce: {spec: {networkPolicy: {worker: {egressRules: [{ports: null}]}}}}", NO_VALUE),
        ("enforce: {groups: [{maxReplicas: {atMost: null}}]}", "must be a whole number"),
    ],
)
def test_nothing_silently_means_everything_or_nothing(spec, expected):
    assert expected in only_problem(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "match: null" + BODY,
        "exclude: null" + BODY,
        "exclude: []" + BODY,
        "match: {namespaceSelector: {}, selector: {matchLabels: {}}, conditions: []}" + BODY,
        "match: {selector: {matchLabels: {flag: ''}}}" + BODY,
        "exclude: [{kind: RayCluster, namespaces: [a], conditions: [], selector: {}}]" + BODY,
        in_group("select: null, exclude: null"),
        in_group("select: {}, exclude: [{autoscaling: false}]"),
        in_pod("tolerations: [{operator: Exists}]"),
    ],
)
def test_what_can_mean_only_one_thing_loads(spec):
    assert problems(spec) == []
