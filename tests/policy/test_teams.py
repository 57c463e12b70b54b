"""How a team's policy compiles: its name, its namespace and its place in the order."""

import json

import pytest

from tests.builders import policy, team_policy
from webhook.policy import loader, model
from webhook.workloads.namespaces import Namespace

BOTH = "{defaults: {metadata: {labels: {a: b}}}, enforce: {metadata: {labels: {c: d}}}}"


def load(*documents):
    return loader.parse({"p.json": "".join(map(json.dumps, documents)).encode()}).policies


def test_the_platform_and_each_team_have_names_of_their_own():
    loaded = load(policy(BOTH), team_policy(BOTH), team_policy(BOTH, namespace="vision"))
    assert [each.name for each in loaded] == ["p", "ml/p", "vision/p"]
    assert loaded[1].id == model.PolicyId("p", "ml")


@pytest.mark.parametrize("match", [{}, {"namespaces": ["*"]}, {"namespaces": ["ml", "vision"]}])
def test_a_teams_policy_matches_only_its_own_namespace(match):
    (loaded,) = load(team_policy(BOTH, match=match))
    assert loaded.match.namespace_failure(Namespace("ml")) is None
    assert loaded.match.namespace_failure(Namespace("vision"))


def test_a_teams_policy_for_another_namespace_does_not_load():
    with pytest.raises(loader.InvalidPolicies, match="applies only in its own namespace, ml"):
        load(team_policy(BOTH, match={"namespaces": ["vision"]}))


@pytest.mark.parametrize("priority", [-(2**31), 0, 2**31 - 1])
def test_no_priority_moves_a_team_out_of_its_place(priority):
    platform, team = load(policy(BOTH), team_policy(BOTH, priority=priority))
    bodies = (team.enforce, platform.enforce, platform.defaults, team.defaults)
    team_enforce, enforce, default, team_default = (body.settings[0].rank for body in bodies)
    assert model.weakest_rank("z") < team_enforce < enforce
    assert default < team_default < model.strongest_rank("a")
