"""What `require`, `warn` and RayPolicyException accept, and the errors that they give."""

import json

import pytest

from tests.builders import data, policy, policy_set
from webhook.documents import timestamps
from webhook.documents.image_globs import ImageGlobs, Reference
from webhook.policy import linter, loader


def exception(spec, name="e"):
    whole = {"policies": ["p"], "match": {"namespaces": ["ml"]}, "reason": "A launch"} | data(spec)
    return policy(whole, name) | {"kind": "RayPolicyException"}


def only_problem(document):
    with pytest.raises(loader.InvalidPolicies) as raised:
        loader.parse({"p.json": json.dumps(document).encode()})
    (problem,) = raised.value.problems
    return f"{problem.field}: {problem.message}"


def rule(check):
    return json.dumps({"rules": [{"name": "r", "check": check, "message": "No."}]})


SCALE = "conditions: ['object.spec.workerGroupSpecs.exists(g, g.replicas > 2)']"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("require: {rayVersion: '2.49'}", "must be a version range"),
        ("require: {rayVersion: null}", "has no value"),
        ("require: {label: [a]}", "did you mean labels?"),
        ("require: {labels: []}", "is empty"),
        ("require: {labels: ['not a key']}", "must be a key"),
        ("require: {images: {}}", "is empty"),
        ("require: {images: {from: null, notTags: [latest]}}", "has no value"),
        ("require: {images: {from: [registry.example.com]}}", "write registry.example.com/*"),
        (
            "require: {images: {from: ['registry.example.com:5000/ml/']}}",
            "write registry.example.com:5000/ml/*",
        ),
        ("require: {images: {from: ['https://registry.example.com/*']}}", "scheme"),
        ("require: {images: {notTags: [':latest']}}", "a tag alone"),
        ("require: {totals: {}}", "is empty"),
        ("require: {totals: {cpu: null}}", "has no value"),
        ("require: {totals: {cpu: lots}}", "must be a quantity"),
        ("require: {totals: {cpus: 4}}", "did you mean cpu?"),
        ("require: {totals: {gpu: 4}}", "nvidia.com/gpu"),
        ("require: {totals: {requests.nvidia.com/gpu: 4}}", "write nvidia.com/gpu"),
        ("require: {totals: {cpu: {atMost: 4}}}", "only under enforce"),
        ("warn: {rules: [{name: r, check: 'true'}]}", "message is required"),
        (f"require: {rule('1 + 1')}", "must give true or false"),
        (f"require: {rule('group.name == 1')}", "undeclared reference to 'group"),
        (f"{{match: {{kind: Pod}}, require: {rule('ray.autoscaling')}}}", "undeclared reference to 'ray"),
        (
            f"require: {rule('ray.workers.all(g, g.host < 4)')}",
            "ray.workers has no field host; did you mean hosts?",
        ),
        (f"warn: {rule('!object.spec.suspend')}", "reads suspend"),
        (f"{{match: {{{SCALE}}}, enforce: {{groups: [{{maxReplicas: {{atMost: 2}}}}]}}}}", "require.totals"),
        (f"{{exclude: [{{{SCALE}}}], require: {{labels: [a]}}}}", "read maxReplicas instead"),
        ("{match: {kind: RayService}, defaults: {spec: {rayClusterConfig: {}}}}", "owners: [RayService]"),
        ("{match: {kind: RayCronJob}, defaults: {spec: {jobTemplate: {}}}}", "owners: [RayCronJob]"),
        ("{match: {kind: RayCronJob}, defaults: {spec: {timezone: UTC}}}", "did you mean timeZone?"),
    ],
)
def test_a_mistake_in_a_policy_is_a_load_error(spec, expected):
    assert expected in only_problem(policy(spec))


def test_defaults_may_still_depend_on_replicas():
    assert policy_set(f"{{match: {{{SCALE}}}, defaults: {{metadata: {{labels: {{a: b}}}}}}}}").policies


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("policies: []", "is empty"),
        ("policies: ['*']", "one policy's name"),
        ("reason: null", "reason is required"),
        ("match: {selector: {matchLabels: {a: b}}}", "must have namespaces or a namespaceSelector"),
        ("match: {namespaceSelector: {}}", "must have namespaces or a namespaceSelector"),
        (f"match: {{namespaces: [ml], {SCALE}}}", "reads replicas"),
        ("expiresAt: null", "has no value"),
        ("expiresAt: '2027-03-01T00:00:00'", "with its zone"),
        ("expiresAt: '2027-02-30'", "with its zone"),
    ],
)
def test_a_mistake_in_an_exception_is_a_load_error(spec, expected):
    assert expected in only_problem(exception(spec))


@pytest.mark.parametrize("written", ["2027-03-01T00:00:00Z", "2027-03-01T01:00:00+01:00", "2027-03-01"])
def test_a_time_needs_no_quotes(written):
    text = json.dumps(exception("expiresAt: TIME")).replace('"TIME"', written)
    (loaded,) = loader.parse({"e.yaml": f"---\n{text}".encode()}).exceptions
    assert timestamps.show(loaded.expires_at) == "2027-03-01T00:00:00Z"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("policies: [gpu-caps]", "no policy here is named gpu-caps; did you mean gpu-cap?"),
        ("{policies: [gpu-cap], match: {kind: RayJob, namespaces: [ml]}}", "exempts nothing"),
    ],
)
def test_an_exception_that_exempts_nothing_gets_a_warning(spec, expected):
    (warning,) = linter.lint(policy_set(policy("require: {labels: [a]}", "gpu-cap"), exception(spec)))
    assert expected in warning.message


DIGEST = "@sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("r.example.com/*", ["r.example.com/a/b:1", "R.example.com/a"], ["r.example.com.evil.io/a", "a"]),
        ("r.example.com:5000/*", ["r.example.com:5000/a:1"], ["r.example.com/a", "r.example.com:50000/a"]),
        ("*.example.com/*", ["eu.example.com/a"], ["other.io/a.example.com/b", "other/a.example.com/b"]),
        ("rayproject/*", ["rayproject/ray", "index.docker.io/rayproject/ray:1"], ["evil.io/rayproject/ray"]),
        ("docker.io/*", ["busybox", "rayproject/ray:1"], ["quay.io/a"]),
        ("busybox", ["busybox:1", "docker.io/library/busybox" + DIGEST], ["busybox2", "evil/busybox"]),
        ("rayproject/ray:2.5*", ["rayproject/ray:2.56.0", "rayproject/ray:2.5" + DIGEST], ["rayproject/ray"]),
        ("r.example.com/*@sha256:*", ["r.example.com/a:1" + DIGEST], ["r.example.com/a:1"]),
        ("*/ml/*", ["a.io/ml/b", "ml/b"], ["a.io/other/b"]),
        ("*", ["busybox", "a.io/b/c"], []),
    ],
)
def test_image_globs(pattern, fitting, others):
    globs = ImageGlobs([pattern])
    assert [image for image in (*fitting, *others) if Reference(image) in globs] == fitting


@pytest.mark.parametrize(
    ("image", "tag"),
    [
        ("a", "latest"),
        ("r.io:5000/a", "latest"),
        ("r.io:5000/a:1", "1"),
        ("a" + DIGEST, ""),
        ("a:1" + DIGEST, "1"),
    ],
)
def test_the_tag_that_the_runtime_pulls(image, tag):
    assert Reference(image).tag == tag
