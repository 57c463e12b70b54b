"""What is in force while policy files or resources are broken."""

import json

import pytest
import yaml

from tests.builders import policy, team_policy
from webhook.policy import compiler, definitions, last_good, loader, resources, team_limits
from webhook.workloads.namespaces import Namespace

CAP = """\
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: cap
spec:
  match:
    # Only this team.
    namespaces:
    - vision
  enforce:
    groups:
      - maxReplicas: {atMost: 4}
"""
LABEL = yaml.safe_dump(policy("defaults: {metadata: {labels: {a: b}}}", name="label"))
TYPOS = {
    "a field": CAP.replace("maxReplicas", "maxReplica"),
    "the word enforce": CAP.replace("enforce", "enforec"),
    "the indentation of enforce": CAP.replace("  enforce:", "enforce:"),
    "the kind": CAP.replace("RayPolicy", "Raypolicy"),
    "a missing brace": CAP.replace("4}", "4"),
    "a missing brace, with CRLF": CAP.replace("4}", "4").replace("\n", "\r\n"),
    "a missing brace, with CR": CAP.replace("4}", "4").replace("\n", "\r"),
    "a tab": CAP.replace("      - max", "\t- max"),
    "a key twice": CAP + "  enforce: {}\n",
    "its size": CAP + "#" * 2**20,
}


def files(**texts):
    return loader.read({f"/policies/{name}.yaml": text.encode() for name, text in texts.items()})


def served(now, before=None):
    """Return the policies of a replica that starts on these files, after another has stored those before."""
    stored = last_good.decode(last_good.encode(before.definitions)) if before else []
    in_force = last_good.in_force(now, stored)
    return {each.name: each for each in definitions.policy_set(in_force.definitions).policies}


def covered(found):
    return [name for name in ("vision", "speech") if not found.match.namespace_failure(Namespace(name))]


@pytest.mark.parametrize("typo", TYPOS)
def test_a_broken_policy_keeps_its_last_good_version_while_others_change(typo):
    now = served(files(cap=TYPOS[typo], label=LABEL.replace("a: b", "a: c")), files(cap=CAP, label=LABEL))
    assert now["cap"].enforce and not now["cap"].load_error
    assert now["cap"].file == "cap.yaml (last good version)"
    assert now["label"].defaults.settings[0].value == "c"


@pytest.mark.parametrize("typo", TYPOS)
def test_a_broken_limit_with_no_good_version_denies_only_what_it_would_match(typo):
    now = served(files(cap=TYPOS[typo], label=LABEL))
    assert now["cap"].load_error.startswith("/policies/cap.yaml:")
    assert covered(now["cap"]) == ["vision"]
    assert now["label"].defaults


def test_a_match_that_cannot_be_read_covers_more_and_never_less():
    assert covered(served(files(cap=CAP.replace("namespaces", "namespace")))["cap"]) == ["vision", "speech"]
    assert covered(served(files(cap=CAP.replace("- vision", "- [vision")))["cap"]) == ["vision", "speech"]
    exempting = TYPOS["a field"] + "  exclude: [{namespaces: [a]}, {namespace: [b]}]\n"
    assert [each.namespaces.patterns for each in served(files(cap=exempting))["cap"].exclude] == [("a",)]


def test_a_broken_policy_that_limits_nothing_is_simply_out():
    audited = TYPOS["a field"] + "  mode: Audit\n"
    assert served(files(cap=audited, label=LABEL.replace("labels", "lables"))) == {}


def test_the_other_policies_of_a_file_that_is_not_yaml_still_load():
    now = served(files(both=f"{TYPOS['a missing brace']}---\n{LABEL}"))
    assert now["label"].line == CAP.count("\n") + 1 + LABEL.splitlines().index("  name: label") + 1
    assert now["cap"].load_error


def test_no_policy_counts_as_deleted_until_all_files_load():
    before = files(cap=CAP, label=LABEL)
    assert set(served(files(label=LABEL, moved="}"), before)) == {"cap", "label"}
    assert set(served(files(label=LABEL), before)) == {"label"}


def test_a_copy_that_was_not_renamed_does_not_replace_the_original():
    now = served(files(a_copy=CAP.replace("vision", "speech"), cap=CAP), files(cap=CAP))
    assert covered(now["cap"]) == ["vision"]


def test_a_damaged_store_is_an_error_of_one_kind():
    whole = last_good.encode(files(cap=CAP).definitions)
    for damaged in (b"text", whole[:-9], whole[:20] + bytes(20) + whole[40:]):
        with pytest.raises(ValueError):
            last_good.decode(damaged)


def stored(manifest, created="2027-01-01T00:00:00Z", **status):
    server = {"uid": "1", "generation": 2, "resourceVersion": "3", "creationTimestamp": created}
    return manifest | {"metadata": manifest["metadata"] | server, "status": status}


def combined(*manifests, **texts):
    loaded = [resources.load(resources.Resource.of(each)) for each in manifests]
    policy_set, refusals = resources.combine(files(**texts).definitions, loaded)
    return policy_set, {str(key[1]): refusal for key, refusal in refusals.items()}


def test_a_file_a_resource_and_its_export_have_one_revision():
    resource = stored(yaml.safe_load(CAP), observedGeneration=2)
    revisions = {
        files(cap=CAP, label=LABEL).policy_set().revision,
        files(z=f"{LABEL}---\n# A comment\n{yaml.safe_dump(resource)}").policy_set().revision,
        combined(resource, label=LABEL)[0].revision,
    }
    assert len(revisions) == 1
    assert files(cap=CAP.replace("4", "5"), label=LABEL).policy_set().revision not in revisions


def test_a_file_wins_a_clash_of_names():
    policy_set, refusals = combined(stored(yaml.safe_load(CAP.replace("vision", "speech"))), cap=CAP)
    assert [covered(each) for each in policy_set.policies] == [["vision"]]
    assert refusals["cap"].reason == "NameClash" and "cap.yaml" in refusals["cap"].message


def test_a_broken_resource_falls_back_on_the_spec_in_its_status():
    broken, good = yaml.safe_load(TYPOS["a field"]), yaml.safe_load(CAP)["spec"]
    policy_set, refusals = combined(stored(broken, lastGoodSpec=json.dumps(good)))
    assert policy_set.revision == files(cap=CAP).policy_set().revision
    assert refusals["cap"].message.startswith("Its last good version stays in force: spec.enforce.groups[0]")
    for unusable in ({}, {"lastGoodSpec": "{"}, {"lastGoodSpec": json.dumps(broken["spec"])}):
        assert combined(stored(broken, **unusable))[0].policies[0].load_error


def test_a_policy_that_trips_a_fault_of_ours_takes_no_other_with_it(monkeypatch):
    compile_policy = compiler.compile_policy

    def faulty(document, *more):
        return 1 / 0 if "enforce" in document.value["spec"] else compile_policy(document, *more)

    monkeypatch.setattr(compiler, "compile_policy", faulty)
    policy_set, refusals = combined(stored(yaml.safe_load(CAP)), stored(yaml.safe_load(LABEL)))
    assert "ZeroDivisionError" in refusals["cap"].message
    assert [bool(each.load_error) for each in policy_set.policies] == [True, False]


def test_a_teams_broken_limit_denies_nothing_outside_its_namespace():
    broken = team_policy("{match: {namespaces: [speech]}, enforce: 1}", namespace="vision")
    assert [covered(each) for each in combined(stored(broken))[0].policies] == [["vision"]]


def test_past_a_namespaces_limit_the_newest_policies_are_out():
    spec = "defaults: {metadata: {labels: {a: b}}}"
    old = [stored(team_policy(spec, f"p{index}")) for index in range(team_limits.MAX_POLICIES)]
    late = [
        stored(team_policy(spec, "a", namespace), "2027-02-01T00:00:00Z") for namespace in ("ml", "other")
    ]
    policy_set, refusals = combined(*late, *old)
    assert {name: each.reason for name, each in refusals.items()} == {"ml/a": "TooManyPolicies"}
    assert len(policy_set.policies) == team_limits.MAX_POLICIES + 1
