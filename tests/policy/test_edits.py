"""Which edits of a policy resource, or of the ConfigMap, are refused."""

import base64

import pytest
import yaml

from tests.builders import policy, team_policy
from webhook.policy import edits, loader, team_limits
from webhook.policy.model import PolicyId

LABEL = "defaults: {metadata: {labels: {a: b}}}"
GOOD, TYPO = (yaml.safe_dump(policy(spec)) for spec in (LABEL, "defualts: {}"))
OTHER = GOOD.replace("name: p", "name: other")


def existing(*texts, resources=()):
    files = loader.read({f"{index}.yaml": text.encode() for index, text in enumerate(texts)})
    return edits.Existing(files.definitions, list(resources), files.policy_set().policies)


def errors(manifest, old=None, around=None):
    return [str(each) for each in edits.of_resource(manifest, old, around or existing()).errors]


def config_map(release="0.2.0", **texts):
    labels = {"app.kubernetes.io/version": release}
    return {"metadata": {"labels": labels}, "data": {f"{name}.yaml": text for name, text in texts.items()}}


def refused(new, old=None):
    return [f"{each.file}:{each.line}" for each in edits.of_config_map(new, old, "0.2.0").errors]


def test_a_resource_is_refused_in_the_words_of_validate():
    (in_file,) = loader.read({"p.yaml": TYPO.encode()}).problems
    assert errors(yaml.safe_load(TYPO)) == [f"RayPolicy p: spec.defualts: {in_file.message}"]


def test_a_broken_resource_can_still_lose_its_finalizer():
    broken = yaml.safe_load(TYPO)
    assert errors(broken, broken | {"metadata": {"name": "p", "finalizers": ["a/b"]}}) == []


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (
            {"description": "x", "defaults": {"metadata": {"annotations": {"a": "x" * 2**14}}}},
            "may have 16384",
        ),
        ({"defaults": {"metadata": {"labels": {f"k{n}": "v" for n in range(301)}}}}, "has 301 values"),
        ({"match": {"conditions": ["true"] * 21}}, "has 21 CEL expressions"),
    ],
)
def test_only_a_teams_policy_is_limited(spec, expected):
    assert errors(policy(spec)) == []
    assert [expected in each for each in errors(team_policy(spec))] == [True]


def test_a_full_namespace_takes_edits_but_no_further_policy():
    keys = [("NamespacedRayPolicy", PolicyId(f"p{n}", "ml")) for n in range(team_limits.MAX_POLICIES - 1)]
    full = existing(yaml.safe_dump(team_policy(LABEL, "file")), resources=keys)
    assert "already has 20 policies" in errors(team_policy(LABEL, "more"), None, full)[0]
    assert errors(team_policy(LABEL, "p0"), team_policy("{}", "p0"), full) == []
    assert errors(team_policy(LABEL, "more", "vision"), None, full) == []


def test_files_have_the_same_limit_on_a_teams_policies():
    many = yaml.safe_dump_all(team_policy(LABEL, f"p{n}") for n in range(team_limits.MAX_POLICIES + 1))
    assert ["already has 20" in each.message for each in loader.read({"a": many.encode()}).problems] == [True]


def test_a_clash_and_a_conflict_are_warnings():
    def warnings(manifest):
        return "".join(map(str, edits.of_resource(manifest, None, existing(GOOD)).warnings))

    assert "0.yaml defines the same name, and wins" in warnings(policy(LABEL))
    for name in ("a", "z"):
        assert "same priority and another value" in warnings(policy(LABEL.replace("b}", "c}"), name))
    assert warnings(team_policy(LABEL.replace("b}", "c}"))) == ""


def test_a_config_map_is_refused_with_the_file_and_line():
    assert refused(config_map(a=GOOD)) == []
    assert refused(config_map(a=TYPO)) == ["a.yaml:6"]
    assert refused(config_map(a=GOOD, b=GOOD), config_map(a=GOOD)) == ["b.yaml:4"]
    assert refused(config_map(a=""), config_map(a=GOOD)) == ["a.yaml:0"]
    assert refused({"binaryData": {"a.yaml": base64.b64encode(TYPO.encode("utf-16")).decode()}}) == [
        "a.yaml:6"
    ]


def test_a_file_that_is_broken_already_blocks_no_other_change():
    assert refused(config_map(a=TYPO, b=OTHER), config_map(a=TYPO)) == []
    assert refused(config_map(a=TYPO, b="}"), config_map(a=TYPO)) == ["b.yaml:1"]


def test_the_files_of_a_later_release_only_get_warnings():
    verdict = edits.of_config_map(config_map("0.10.0", a=TYPO), config_map(a=GOOD), "0.2.0")
    assert (verdict.errors, [each.line for each in verdict.warnings]) == ([], [6])
    assert refused(config_map("0.1.0", a=TYPO)) == refused(config_map("latest", a=TYPO)) == ["a.yaml:6"]
