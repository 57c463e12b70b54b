"""What comes with token authentication, and the warnings about Ray's releases."""

import pytest

from tests.builders import (
    admit,
    autoscaled,
    changed,
    child_of,
    cluster,
    container,
    engine,
    group,
    head,
    job,
    pod_spec,
    stored,
)
from webhook.workloads import tokens

ENFORCED = "enforce: {spec: {authOptions: {mode: token}}}"
REFRESH = "metadata: {annotations: {raypolicy.io/refresh: now}}"


def on(image, make=cluster, **more):
    return make(head=group(None, ray={"image": image}), **more)


def test_a_missing_ray_version_is_filled_from_the_image_and_stays():
    using = engine(ENFORCED)
    first = stored(using, cluster())
    assert first["spec"]["rayVersion"] == "2.56.0"
    again = admit(using, cluster(), first)
    assert (again.object, again.warnings) == (first, [])


def test_it_is_filled_too_where_the_author_asks_for_the_enforced_token():
    assert (
        stored(engine(ENFORCED), cluster(spec="authOptions: {mode: token}"))["spec"]["rayVersion"] == "2.56.0"
    )


def test_the_authors_ray_version_stands_and_none_is_invented():
    assert stored(engine(ENFORCED), cluster(spec="rayVersion: 2.55.1"))["spec"]["rayVersion"] == "2.55.1"
    assert "rayVersion is 2.52 or later" in admit(engine(ENFORCED), on("example.com/own:2.56.0")).denial


def test_a_default_token_that_is_left_out_takes_the_ray_version_with_it():
    declines = cluster(group(ray="env: [{name: RAY_AUTH_MODE, value: disabled}]"))
    assert (
        stored(engine(ENFORCED.replace("enforce", "defaults")), declines)["spec"].keys()
        == declines["spec"].keys()
    )


def with_submitter(*env):
    own = {"containers": [container(), {"name": "ray-job-submitter", "image": "a", "env": list(env)}]}
    child = child_of(job(of=cluster(head=group(None, pod=own))))
    return changed(child, "metadata: {labels: {ray.io/job-submission-mode: SidecarMode}}")


@pytest.mark.parametrize(
    ("policy", "had", "secret"),
    [
        (ENFORCED, [], "train-abcde"),
        (
            "enforce: {spec: {authOptions: {mode: token, secretName: s}}}",
            tokens.variables("train-abcde"),
            "s",
        ),
    ],
)
def test_a_sidecar_submitter_gets_the_token_too(policy, had, secret):
    _, submitter = pod_spec(head(stored(engine(policy), with_submitter(*had))))["containers"]
    assert submitter["env"] == [
        {"name": "RAY_AUTH_MODE", "value": "token"},
        {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": secret, "key": "auth_token"}}},
    ]


def test_the_submitter_keeps_its_token_on_an_update_and_a_running_one_is_not_given_one():
    using = engine(ENFORCED)
    first = stored(using, with_submitter())
    assert stored(using, with_submitter(), first) == first
    running = stored(
        engine(), changed(with_submitter(), "spec: {authOptions: {mode: token}, rayVersion: 2.56.0}")
    )
    assert stored(using, changed(running, "metadata: {labels: {a: b}}"), running)["spec"] == running["spec"]


def test_a_refresh_that_turns_the_token_on_says_that_the_pods_must_restart():
    old = stored(engine(), cluster())
    (warning,) = admit(engine(ENFORCED), changed(old, REFRESH), old).warnings
    assert "policy changes token authentication, so new pods cannot join" in warning


def test_what_the_author_changes_is_not_put_down_to_policy():
    using = engine("defaults: {groups: [{labels: {a: b}}]}")
    old = stored(engine(), cluster())
    edited = changed(changed(old, REFRESH), "spec: {authOptions: {mode: token}, rayVersion: 2.56.0}")
    assert admit(using, edited, old).warnings == []


@pytest.mark.parametrize(
    ("policy", "image", "warns"),
    [
        ("defaults: {}", "rayproject/ray:2.61.0", True),
        ("defaults: {spec: {authOptions: {mode: disabled}}}", "rayproject/ray:2.61.0", True),
        ("defaults: {}", "rayproject/ray:2.60.0", False),
        (ENFORCED, "rayproject/ray:2.61.0", False),
        (
            "defaults: {groups: [{rayContainer: {env: [{name: RAY_AUTH_MODE, value: disabled}]}}]}",
            "rayproject/ray:2.61.0",
            False,
        ),
    ],
)
def test_a_head_that_would_exit_without_a_token_is_warned_of(policy, image, warns):
    assert any("exits at start" in each for each in admit(engine(policy), on(image)).warnings) is warns


@pytest.mark.parametrize("body", ["spec: {autoscalerOptions: {version: v2}}", "groups: [{labels: {a: b}}]"])
def test_a_value_that_needs_a_recent_ray_is_warned_of_once_where_the_version_is_unknown(body):
    using, unknown = engine(f"defaults: {{{body}}}"), on("example.com/own:1", autoscaled)
    first = admit(using, unknown)
    assert ["the Ray version is unknown" in each for each in first.warnings] == [True]
    assert admit(using, unknown, first.object).warnings == []
    assert "left out" in admit(using, on("anyscale/ray:2.9.3-py311", autoscaled)).warnings[0]
