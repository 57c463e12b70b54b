"""Which changes of a spec keep new pods from joining the running ones."""

import pytest

from tests.builders import cluster, group
from webhook.workloads import handshake, tokens

TOKEN = "authOptions: {mode: token}"


def with_variable(name, value, **more):
    return cluster(group(ray={"env": [{"name": name, "value": value}]}), **more)


@pytest.mark.parametrize(
    ("before", "after", "term"),
    [
        (cluster(), cluster(spec=TOKEN), "token authentication"),
        (
            cluster(spec=TOKEN),
            cluster(spec="authOptions: {mode: token, secretName: s}"),
            "token authentication",
        ),
        (cluster(), with_variable("RAY_AUTH_MODE", "token"), "token authentication"),
        (cluster(), cluster(spec="tlsOptions: {enabled: true}"), "TLS"),
        (cluster(), with_variable("RAY_USE_TLS", "1"), "TLS"),
        (cluster(), cluster(head=group(None, "rayStartParams: {port: '6380'}")), "the head's port"),
        (cluster(), cluster(group(ray="image: rayproject/ray:2.57.0")), "the Ray version"),
    ],
)
def test_a_change_that_splits_a_cluster_does_so_in_both_directions(before, after, term):
    assert handshake.mismatch(before["spec"], after["spec"]) == term
    assert handshake.mismatch(after["spec"], before["spec"]) == term


@pytest.mark.parametrize(
    "after",
    [
        cluster(spec="authOptions: {mode: disabled}"),
        with_variable("RAY_AUTH_MODE", "disabled"),
        cluster(head=group(None, "rayStartParams: {port: '6379'}")),
        cluster(group(ray="image: mirror.example.com/rayproject/ray:2.56.0")),
        cluster(group(ray="image: example.com/own:1")),
        cluster(group(), group("more")),
    ],
)
def test_other_changes_do_not(after):
    assert handshake.mismatch(cluster()["spec"], after["spec"]) is None


@pytest.mark.parametrize(
    ("name", "secret"),
    [("train", "train"), ("a" * 5 + "b" * 48, "aa" + "b" * 48), ("a-" + "b" * 49, "r" + "b" * 49)],
)
def test_the_secret_is_named_as_kuberay_names_it(name, secret):
    assert tokens.secret_name(name) == secret
