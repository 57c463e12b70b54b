"""A cluster's life, as random steps by its author, its admin, the operator and a backup tool.

The author's manifest is kept apart from the stored object. To run longer, with new random steps:

    CLUSTER_LIVES=5000 pytest tests/updates/test_state_machine.py
"""

import itertools
import json
import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests import builders
from tests.builders import RECORD
from tests.updates import fields, strategies
from tests.updates.fields import clone, differences
from tests.updates.strategies import EDITS, POLICIES, SKIP, TEAM

VERBS = st.sampled_from(["apply", "apply --server-side", "replace"])
CLUSTER_FIELDS = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}
KINDS = st.sampled_from(["RayCluster"] * 4 + list(CLUSTER_FIELDS))
VERSIONS = itertools.count()
NO_POLICIES = builders.engine()


def applied(live, last, manifest):
    """Return what client-side `kubectl apply` sends: maps merge, and a list is replaced whole."""
    if not (isinstance(live, dict) and isinstance(manifest, dict)):
        return manifest
    last = last if isinstance(last, dict) else {}
    # kubectl keeps an annotation of its own, so it never deletes that whole map.
    manifest = ({"annotations": {}} if "namespace" in manifest else {}) | manifest
    kept = {key: value for key, value in live.items() if key not in last}
    return kept | {key: applied(live.get(key), last.get(key), value) for key, value in manifest.items()}


def through_go_types(document):
    """Return what the operator sends back when it changes nothing."""
    text = json.dumps(document)
    for spelling, canonical in fields.RESPELT.items():
        text = text.replace(f': "{spelling}"', f': "{canonical}"')
    sent = json.loads(text)
    for group in (builders.head(sent), *sent["spec"]["workerGroupSpecs"]):
        group.setdefault("rayStartParams", {})
        group["template"].setdefault("metadata", {})
    return sent


def through_v1alpha1(document):
    """Return what the API server keeps of a request through the older version."""
    sent = clone(document) | {"apiVersion": "ray.io/v1alpha1"}
    sent["spec"].pop("authOptions", None)
    sent["spec"].get("autoscalerOptions", {}).pop("version", None)
    for group in (builders.head(sent), *sent["spec"]["workerGroupSpecs"]):
        for newer in ("labels", "resources", "idleTimeoutSeconds"):
            group.pop(newer, None)
    return sent


def has_record(document):
    return any(key.startswith(RECORD) for key in document["metadata"].get("annotations", ()))


def is_about(finding, path):
    return strategies.is_schedulers(path) if finding.title == "scheduler" else finding.path[-2:] == path[-2:]


def as_kind(kind, document):
    """Return a cluster as it is, or inside a parent. `as_cluster` takes it out again."""
    if kind == "RayCluster" or document is None:
        return document
    spec = dict(document["spec"])
    own = {"suspend": spec.pop("suspend")} if "suspend" in spec else {}
    return document | {"kind": kind, "spec": own | {CLUSTER_FIELDS[kind]: spec}}


def as_cluster(document):
    spec = document["spec"]
    if field := CLUSTER_FIELDS.get(document["kind"]):
        spec = spec[field] | ({"suspend": spec["suspend"]} if "suspend" in spec else {})
    return document | {"apiVersion": "ray.io/v1", "kind": "RayCluster", "spec": spec}


class ClusterLife(RuleBasedStateMachine):
    manifest: dict
    """The author's file, which holds their edits of the live object too."""
    live: dict
    overridden: dict
    """For each value of the manifest that `enforce` replaced: that value and the stored one."""
    held: dict
    """The same, also for a value that the manifest has had since. It is held back when it returns."""
    ours: dict
    """The stored values that the manifest lacks."""
    doubtful: set
    """Paths where the manifest holds a value that was ours first, and so may only have been read back."""
    displaced: set
    """Those of `overridden` that a refresh or a changed source took from such paths, and no `enforce`."""
    stale: dict
    """The values that were ours when the webhook went off. The record may name them still."""
    settled: bool
    """Whether nothing has happened, since the manifest was applied, that applying it again may undo."""

    @initialize(policies=POLICIES, edits=st.lists(EDITS, max_size=6), verb=VERBS, kind=KINDS)
    def create(self, policies, edits, verb, kind):
        self.kind = kind
        self.edit_policies(policies, "t1")
        self.manifest = builders.cluster(builders.group("a"), builders.group("b"))
        if kind in CLUSTER_FIELDS:  # The cluster inside a parent is patched where Kueue will read it.
            fields.put(self.manifest, strategies.KUEUE_QUEUE, "main")
        for edit in edits:
            edit(self.manifest)
        self.verb, self.last_applied, self.settled = verb, self.manifest, True
        self.overridden, self.ours, self.doubtful, self.displaced = {}, {}, set(), set()
        self.held, self.stale = {}, {}
        # A cluster that today's enforce denies may be older than the policy.
        sent = self.request(self.manifest, {}, {})
        self.live = self.admit(sent, None) or builders.defaulted(sent)

    def admit(self, sent, old, using=None):
        """Return the object that would be stored, or None if the request is denied."""
        if old:
            old = old | {"metadata": old["metadata"] | {"resourceVersion": str(next(VERSIONS))}}
        sent, old = as_kind(self.kind, sent), as_kind(self.kind, old)
        result = builders.admit(using or self.engine, sent, old, labels=self.namespace_labels)
        if result.denial:
            # A queue cannot be dropped from a running workload, so an edit that Kueue would refuse is denied.
            assert self.enforces or "cannot keep metadata.labels[kueue" in result.denial, result.denial
            return None
        if not using:  # The API server calls us again if a later webhook changes the object.
            again = builders.admit(self.engine, result.object, old, labels=self.namespace_labels)
            assert (again.denial, differences(result.object, again.object)) == (None, {})
        self.guarded = [each for each in result.outcome.findings if each.action == "guarded"]
        return as_cluster(result.object)

    def request(self, manifest, live, last):
        sent = clone(manifest if self.verb == "replace" else applied(live, last, manifest))
        fields.drop(sent, fields.LAST_APPLIED)
        if self.verb == "apply":
            fields.put(sent, fields.LAST_APPLIED, json.dumps(as_kind(self.kind, manifest)))
        return sent

    def push(self, manifest):
        """Apply a manifest. If it is denied, the author goes back to the one before."""
        sent = self.request(manifest, self.live, self.last_applied)
        if stored := self.admit(sent, self.live):
            self.manifest, self.last_applied, self.live, self.settled = manifest, manifest, stored, True
            self.allow_changes_to_doubtful_values(sent)

    def allow_changes_to_doubtful_values(self, sent=None, only=None):
        """A refresh, a guard or a changed source may change what we have reason to take for ours.

        There is no such reason in a request that lacks the record, or that holds kubectl's copy of the file.
        """
        if sent and (self.verb == "apply" or not has_record(sent)):
            return
        doubtful = self.doubtful if only is None else self.doubtful.intersection(only)
        changed = {path: pair for path, pair in self.missing_from(self.live).items() if path in doubtful}
        self.settled = self.settled and all(self.overridden.get(path) == changed[path] for path in changed)
        self.displaced |= {path for path in changed if path not in self.overridden}
        self.overridden |= changed

    def missing_from(self, stored):
        return {
            path: pair for path, pair in differences(self.manifest, stored).items() if pair[0] is not None
        }

    def edited(self, edit, document):
        document = clone(document)
        edit(document)
        return document

    @rule(policies=POLICIES, team=st.sampled_from(["t1", "t2"]))
    def edit_policies(self, policies, team):
        self.engine = builders.engine(
            *map(strategies.Policy.document, policies, strategies.POLICY_NAMES, strict=False)
        )
        self.namespace_labels = {"team": team}
        enforced = [clause for policy in policies if policy.section == "enforce" for clause in policy.clauses]
        self.enforces = bool(enforced)
        self.enforced_fields = {field for clause in enforced for field in clause.overrides}

    @rule(edit=EDITS)
    def edit_manifest(self, edit):
        before, was_settled = self.live, self.settled
        self.push(self.edited(edit, self.manifest))
        if was_settled and edit.group:
            others = {path for path in differences(before, self.live) if fields.group_of(path) != edit.group}
            # A gang's size is written on every group.
            assert not {path for path in others if fields.group_of(path) and "metadata" not in path}

    @rule(verb=VERBS)
    def apply_another_way(self, verb):
        previous, self.verb = self.verb, verb
        if self.admit(self.request(self.manifest, self.live, self.last_applied), self.live):
            self.push(self.manifest)
        else:
            self.verb = previous

    @rule(edit=st.none() | EDITS)
    def apply_through_v1alpha1(self, edit):
        manifest = self.edited(edit, self.manifest) if edit else self.manifest
        expressible = differences(through_v1alpha1(self.manifest), through_v1alpha1(manifest))
        if expressible != differences(self.manifest, manifest):
            return
        sent = through_v1alpha1(self.request(manifest, self.live, self.last_applied))
        if stored := self.admit(sent, self.live):
            assert edit or not self.settled or differences(self.live, stored) == {}
            # What only v1 has was carried along, so v1 may yet take it out.
            self.settled = self.settled and not edit
            self.manifest, self.last_applied, self.live = manifest, manifest, stored
            # Such a request shows nothing of what the manifest says in the newer fields.
            self.allow_changes_to_doubtful_values(only=differences(manifest, through_v1alpha1(manifest)))
            self.allow_changes_to_doubtful_values(sent)

    @rule(choice=st.integers(0, 20))
    def write_our_value_into_the_manifest(self, choice):
        ours = differences(builders.defaulted(self.manifest), self.live)
        if paths := [path for path, (_, value) in ours.items() if value is not None]:
            path = paths[choice % len(paths)]
            self.push(self.edited(lambda manifest: fields.put(manifest, path, ours[path][1]), self.manifest))

    @rule(with_record=st.booleans())
    def take_the_live_object_as_the_manifest(self, with_record):
        before, manifest = self.live, clone(self.live)
        fields.drop(manifest, fields.LAST_APPLIED)
        if not with_record:
            for key in (RECORD, f"{RECORD}-to-template"):
                fields.drop(manifest, ("metadata", "annotations", key))
        self.push(manifest)
        assert self.manifest is manifest
        assert differences(before, self.live) == {}

    @rule()
    def reorder_groups(self):
        before, was_settled = self.live, self.settled
        self.push(self.edited(lambda manifest: manifest["spec"]["workerGroupSpecs"].reverse(), self.manifest))
        # A scheduler's description of the gang lists the groups in order.
        assert not was_settled or all("annotations" in path for path in differences(before, self.live))

    @rule(edit=EDITS, webhook_is_on=st.booleans())
    def edit_live_object(self, edit, webhook_is_on):
        if not isinstance(edit, strategies.Write | strategies.Delete | strategies.ReverseContainers):
            return
        sent = self.edited(edit, self.live)
        self.stale |= {} if webhook_is_on else self.ours
        if stored := self.admit(sent, self.live) if webhook_is_on else builders.defaulted(sent):
            self.manifest, self.live, self.settled = self.edited(edit, self.manifest), stored, False
            self.allow_changes_to_doubtful_values()

    @rule(edit=EDITS)
    def apply_while_the_webhook_is_off(self, edit):
        manifest = self.edited(edit, self.manifest)
        self.stale |= self.ours
        self.live = builders.defaulted(self.request(manifest, self.live, self.last_applied))
        self.manifest, self.last_applied, self.settled = manifest, manifest, True

    @rule()
    def round_trip_through_the_operator(self):
        sent = through_go_types(self.live)
        before, self.live = self.live, self.admit(sent, self.live)
        assert differences(before, self.live) == {}

    @rule()
    def annotate(self):
        """Unlike the operator's round trip, this update is no exempt one, so the engine evaluates it."""
        sent = self.edited(strategies.Write((), ("metadata", "annotations", "seen"), "yes"), self.live)
        assert differences(sent, self.admit(sent, self.live)) == {}

    @rule(edit=st.sampled_from([strategies.Write((), SKIP, "*"), strategies.Delete((), TEAM)]))
    def take_away_the_reason_for_values(self, edit):
        sent = self.edited(edit, self.live)
        if stored := self.admit(sent, self.live):
            changed = {path for path in differences(sent, stored) if path != TEAM}
            assert {fields.field_of(path) for path in changed} <= self.enforced_fields
            self.manifest, self.live, self.settled = self.edited(edit, self.manifest), stored, False

    @rule()
    def refresh(self):
        sent = builders.changed(self.live, {"metadata": {"annotations": {"raypolicy.io/refresh": "now"}}})
        if stored := self.admit(sent, self.live):
            now = fields.values(stored)
            for path, (written, _) in self.overridden.items():
                revived = now.get(path) == written and fields.field_of(path) not in self.enforced_fields
                assert not revived or path[-1] == "image" or path in self.displaced
            self.doubtful |= {
                path for path, value in fields.values(self.manifest).items() if self.stale.get(path) == value
            }
            self.stale = {}
            # The author's next apply is judged afresh.
            self.live, self.settled = stored, self.settled and not self.overridden
            self.allow_changes_to_doubtful_values()

    @rule()
    def restore_from_backup(self):
        if stored := self.admit(self.live, None):
            lost = {
                path for path, (before, _) in differences(self.live, stored).items() if before is not None
            }
            # A value that would keep the restored pods from starting is left out, as for any new cluster.
            refused = {path for path in lost if any(is_about(each, path) for each in self.guarded)}
            assert self.enforces or lost == refused
            # A manifest's record can have its values derived again, which a restore puts an end to.
            if (self.overridden or lost) and has_record(self.manifest):
                self.settled = False
            # A restore is a CREATE, so defaults fill the fields that the backup lacks.
            lacking = {path for path, (_, value) in self.overridden.items() if value is None}
            self.overridden |= {
                path: pair for path, pair in self.missing_from(stored).items() if path in lacking
            }
            self.live = stored
            self.allow_changes_to_doubtful_values(only=refused)

    @invariant()
    def each_value_of_the_manifest_is_stored_unless_enforce_said_otherwise(self):
        missing = self.missing_from(self.live)
        unexplained = {
            path: pair
            for path, pair in missing.items()
            if pair not in (self.overridden.get(path), self.held.get(path))
            and fields.field_of(path) not in self.enforced_fields
        }
        assert unexplained == {}
        self.overridden, self.displaced = missing, self.displaced & missing.keys()
        written, stored = fields.values(self.manifest), fields.values(self.live)
        self.held = {
            path: pair
            for path, pair in (self.held | missing).items()
            if stored.get(path) == pair[1] and path not in self.displaced
        }
        self.doubtful = {path for path, value in self.ours.items() if written.get(path) == value} | {
            path for path in self.doubtful if path in written or has_record(self.manifest)
        }
        self.ours = {path: value for path, value in stored.items() if written.get(path) != value}

    @invariant()
    def applying_again_changes_nothing(self):
        once = self.admit(self.request(self.manifest, self.live, self.last_applied), self.live, self.engine)
        if self.settled:
            assert once is not None
            assert differences(self.live, once) == {}
        if once:
            # Without policies only the record can put values back, so this also shows that it is readable.
            again = self.request(self.manifest, once, self.manifest)
            twice = self.admit(again, once, NO_POLICIES)
            assert twice == once


TestClusterLife = ClusterLife.TestCase
TestClusterLife.settings = settings(
    max_examples=int(os.environ.get("CLUSTER_LIVES", 60)),
    derandomize="CLUSTER_LIVES" not in os.environ,
    stateful_step_count=50,
    deadline=None,
    report_multiple_bugs=False,
    phases=[Phase.reuse, Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
