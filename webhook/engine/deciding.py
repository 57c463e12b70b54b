"""The engine's entry: one request in, one outcome out."""

from msgspec.structs import replace

from webhook.documents import patches, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import embedding, evaluating, finishing, gangs, records
from webhook.engine.catalogs import Authored
from webhook.engine.facts import Environment, Request
from webhook.engine.finishing import Edits
from webhook.engine.outcomes import Outcome
from webhook.engine.running import Runner
from webhook.engine.runs import Job
from webhook.policy import kuberay, validation
from webhook.policy.model import PolicySet
from webhook.workloads import api_versions, clusters, parents, pods

_API_VERSIONS = {kind: (None, *versions) for kind, versions in kuberay.API_VERSIONS.items()}
MISTYPED = (TypeError, AttributeError, LookupError, ValueError)
"""What reading a field of the wrong type raises. It is raised again unless the object has such a field."""


class Engine:
    """One set of policies in one environment. Make a new engine when either changes."""

    def __init__(self, policy_set: PolicySet, environment: Environment) -> None:
        self.policy_set = policy_set
        self.environment = environment
        self._runner = Runner(policy_set, environment)

    def decide(self, request: Request, previewing: bool = False) -> Outcome:
        """Return what admission does to an object."""
        document, old = request.object, request.old
        kind = document.get("kind")
        if not isinstance(kind, str) or document.get("apiVersion") not in _API_VERSIONS.get(kind, ()):
            return Outcome()
        try:
            if old is not None and (
                request.through_older_version or document.get("apiVersion") == api_versions.OLDER
            ):
                whole = api_versions.with_newer_fields(document, old)
                current = {**whole, "apiVersion": api_versions.CURRENT}
                outcome = self.decide(
                    replace(request, object=current, through_older_version=False), previewing
                )
                outcome.operations = patches.between(document, whole) + outcome.operations
                return outcome
            if old is not None and self._passes(request, old):
                return Outcome()
            if kind in parents.CLUSTER_SPEC:
                return embedding.decide(self._runner, request, previewing=previewing)
            outcome = Outcome()
            run, text = self._runner.run(Job(kind, request, document, old, records.KEY), outcome)
            outcome.operations = finishing.operations(run)
            final = run.scopes[0].final
            edits = self._pod_edits(request, final, outcome) if kind == "Pod" else finishing.edits(run)
            outcome.operations += finishing.closing(final, records.KEY, text, edits)
            return outcome
        except evaluating.TooLarge as error:
            return Outcome(denial=str(error))
        except MISTYPED:
            # Admission comes before the API server's validation, so any field can have any type.
            for each in filter(None, (document, old)):
                for place, flaw in validation.mistyped(each, kuberay.OBJECTS[kind]):
                    return self._mistyped(request, f"{paths.show(place)[:150]} {flaw}")
            raise

    def preview(self, request: Request) -> Outcome:
        """Decide, but always show in a parent what its cluster will get."""
        return self.decide(request, previewing=True)

    def explain(self, request: Request) -> Outcome:
        """Preview, and say why each other policy does not match."""
        outcome = self.preview(request)
        for run in outcome.runs:
            kind = run.job.kind
            outcome.unmatched |= self._runner.catalogs[kind].unmatched(Authored(kind, run.scopes, request))
        if kinds := {run.job.kind for run in outcome.runs}:
            others = (policy for policy in self.policy_set.policies if policy.kind not in kinds)
            outcome.unmatched |= {policy.name: f"kind: it is for a {policy.kind}" for policy in others}
        return outcome

    def _mistyped(self, request: Request, flaw: str) -> Outcome:
        kind = request.object["kind"]
        kinds = {kind, "RayCluster"} if kind in parents.CLUSTER_SPEC else {kind}
        catalogs = self._runner.catalogs
        if any(catalogs[each].shelf(request.namespace).enforces for each in kinds & catalogs.keys()):
            return Outcome(denial=f"policy cannot be enforced, because {flaw}")
        return Outcome(advice=[f"no policy was applied, because {flaw}"])

    def _passes(self, request: Request, old: Json) -> bool:
        """Whether an update is one that the registration keeps away from us."""
        new = request.object
        return (
            new["kind"] == "Pod"
            or request.user == self.environment.kueue_user
            or bool((new.get("metadata") or EMPTY).get("deletionTimestamp"))
            or clusters.only_scaled(new, old)
        )

    def _pod_edits(self, request: Request, pod: Json, outcome: Outcome) -> Edits:
        edits: Edits = {}
        spec, incoming = pod.get("spec") or EMPTY, request.object.get("spec") or EMPTY
        if spec.get("priorityClassName") != incoming.get("priorityClassName"):
            # The API server has filled these in for the earlier class, and refuses the pod if they disagree.
            edits = {("spec", "priority"): None, ("spec", "preemptionPolicy"): None}
        if pods.is_cleanup((pod.get("metadata") or EMPTY).get("labels") or EMPTY):
            if not self.environment.operator_scheduler:
                edits |= gangs.release(pod)
        elif request.cluster is not None:
            edits |= gangs.description(pod, request.cluster)
        elif name := gangs.cluster_needed(pod):
            said = f"RayCluster {name[:63]} could not be read, so this pod is not told the size of its gang"
            outcome.advice.append(said)
        return edits
