"""Compares what raypolicy lets through with what the real systems take.

python -m tests.validity.differential 20000
"""

import json
import logging
import sys
from collections import Counter
from dataclasses import dataclass

import jsonpatch

from testbed import controlplane
from tests import builders
from tests.validity import cases, oracles
from webhook.engine import Engine, Environment, Request
from webhook.policy import feature_gates, loader
from webhook.workloads.namespaces import Snapshot

MADE_INVALID, HARMLESS_REFUSED = "valid made invalid", "harmless refused"

FAILS_LATER = {
    "a default would never apply": "the policy, which would do nothing",
    "an earlier item has the same": "the policy's earlier item, which would do nothing",
    "give exactly one source": "the data, since a volume without a source is an emptyDir",
    "must be a YAML map": "the job's submission",
    "idleTimeoutSeconds: must be at least": "KubeRay's validation",
    "changes nothing": "the policy, which would do nothing",
    "gcsFaultToleranceOptions.storage.": "the claim or the mount that KubeRay makes of it",
    "authOptions.secretName": "the variable that KubeRay makes of it",
    "gcsFaultToleranceOptions.redis": "the variable that KubeRay makes of it",
    "restartPolicy: must be one of": "the policy, since the API server drops such a value from an init container",
    "entrypointResources": "the job's submission",
    "an image reference without spaces": "the kubelet",
    "podGroupName": "an API server that has the field",
    "numOfHosts": "the group, which would have no pods",
    "cannot resolve the head's name": "DNS",
    "the kubelet does not start": "the kubelet",
    "already has a mount there": "the mount that the other hides",
    "no node could run the pod": "the scheduler",
    "topologyKey: must be a key": "the scheduler, since no node has such a label",
    "takes one value, which is a whole number": "the scheduler",
    "Ray would count on": "Ray's tasks",
    "a CPU left for tasks": "Ray's tasks",
    "without limit": "the budget",
    "would shrink": "the running workers",
}
"""Parts of the reasons for refusals that no oracle here confirms, each with what would fail instead."""


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""

    @property
    def is_error(self):
        return self.kind in (MADE_INVALID, HARMLESS_REFUSED)


def described(case, verdict):
    inputs = map(json.dumps, filter(None, (case.policy["spec"], case.author, case.earlier)))
    return "\n  ".join((f"seed {case.seed}: {verdict.kind}: {verdict.reason}", *inputs))


def judge(case, oracle, namespace):
    """Admit a case's object, and ask the oracle about what came out, or about what was refused.

    Returns None if the author's own object is invalid, since that would show nothing.
    """

    def is_moot():
        return any(oracle.fault(each) for each in (case.author, case.earlier) if each)

    if (case.earlier or case.author["kind"] == "Pod") and is_moot():
        return None
    if any("Kubernetes" in warning for _, warning in feature_gates.warnings((), case.value.fragment)):
        return Verdict("needs a feature gate")
    try:
        engine = Engine(loader.parse({"p.json": json.dumps(case.policy).encode()}), Environment())
    except loader.InvalidPolicies as error:
        return (
            None
            if is_moot()
            else _refused(case, oracle, "at load", f"{error.problems[0].field}: {error.problems[0].message}")
        )

    def admit(document, old=None):
        sent = oracle.dry_run(document) if document["kind"] == "Pod" else builders.defaulted(document)
        outcome = engine.decide(Request(sent, namespace, old, uid="uid"))
        return outcome, jsonpatch.apply_patch(sent, outcome.patch)

    old = None
    if case.earlier:
        outcome, old = admit(case.earlier)
        if outcome.denial:
            old = None
        elif fault := oracle.fault(old):
            return Verdict(MADE_INVALID, fault)
    outcome, result = admit(case.author, old)
    left_out = [warning for warning in outcome.warnings if "left out" in warning or "dropped" in warning]
    fault = None if outcome.denial else oracle.fault(result)
    if (outcome.denial or fault or left_out) and is_moot():
        return None
    if outcome.denial:
        return _refused(case, oracle, "by a denial", outcome.denial)
    if fault and "`max_workers` is smaller" in fault and _has_inverted_replicas(case.author):
        return Verdict("the author's own object is invalid, which only KubeRay would say")
    if fault:
        return Verdict(MADE_INVALID, fault)
    if left_out:
        return _refused(case, oracle, "by a guard", left_out[0])
    return Verdict("applied" if outcome.patch else "nothing to change")


def _has_inverted_replicas(cluster):
    groups = builders.defaulted(cluster)["spec"]["workerGroupSpecs"]
    return any(each["minReplicas"] > each["maxReplicas"] for each in groups)


def _refused(case, oracle, how, reason):
    if not case.is_plain:
        return Verdict("a bound or removal refused, which is not judged")
    author = oracle.dry_run(case.author) if case.author["kind"] == "Pod" else case.author
    if how == "at load" and "autoscalerOptions" in reason:
        author = builders.autoscaled()
    # Where the author has a value, an unchecked default would change nothing and so prove nothing.
    if any(oracle.fault(case.value.written_into(author, overrides=each)) for each in (False, True)):
        return Verdict(f"rightly refused {how}")
    if any(part in reason for part in FAILS_LATER) or oracle.cannot_judge(reason):
        return Verdict("refused for what would fail later")
    return Verdict(HARMLESS_REFUSED, reason)


def run(plane, seeds, oracle_type=oracles.Oracle):
    """Yield each case with its verdict."""
    oracle = oracle_type(plane)
    # The control plane has only the classes that are built in.
    namespace = Snapshot.of([], complete=("PriorityClass", "RuntimeClass")).named(oracle.namespace)
    for seed in seeds:
        # Most authors' objects are valid, and a good result shows that without asking the oracle twice.
        case = cases.generate(seed, lambda _: True)
        if (verdict := judge(case, oracle, namespace)) is None:
            case = cases.generate(seed, lambda document: oracle.fault(document) is None)
            verdict = judge(case, oracle, namespace)
        yield case, verdict


def main(count, first=0, oracle_type=oracles.Oracle):
    logging.disable()
    counts = Counter()
    with controlplane.ControlPlane() as plane:
        plane.install_crds("kuberay")
        for case, verdict in run(plane, range(first, first + count), oracle_type):
            counts[verdict.kind] += 1
            if verdict.is_error:
                print(described(case, verdict), flush=True)
    for kind, total in counts.most_common():
        print(f"{total:7} {kind}")
    return bool(counts[MADE_INVALID] or counts[HARMLESS_REFUSED])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
