"""The engine's entry: one request in, one outcome out. It runs `pipeline` once or twice."""

from msgspec.structs import replace

from webhook.documents import patches, paths
from webhook.documents.paths import EMPTY, Json
from webhook.engine import limits, messages, parents, pipeline, pods
from webhook.engine.cache import Cache
from webhook.engine.match import PolicyIndex
from webhook.engine.model import Target
from webhook.engine.request import Environment, Request
from webhook.engine.result import patch, report
from webhook.engine.result.outcome import Outcome
from webhook.engine.result.report import Pass
from webhook.policy import kuberay, validation
from webhook.policy.model import PolicySet
from webhook.workloads import api_versions, clusters
from webhook.workloads.kinds import KINDS, raycluster
from webhook.workloads.kinds.adapter import Kind

_UNTOUCHED = Outcome()


class Engine:
    """One set of policies in one environment. Make a new engine when either changes."""

    def __init__(self, policy_set: PolicySet, environment: Environment) -> None:
        self.policy_set = policy_set
        self.environment = environment
        self._cache = Cache()
        self._indexes = {
            kind: PolicyIndex((policy for policy in policy_set.policies if policy.kind == name), self._cache)
            for name, kind in KINDS.items()
        }

    def decide(self, request: Request) -> Outcome:
        """Return what admission does to an object."""
        return self._admit(request, previewing=False)[0]

    def preview(self, request: Request) -> Outcome:
        """Decide, but always show in a parent what its cluster will get."""
        return self._admit(request, previewing=True)[0]

    def trace(self, request: Request) -> Outcome:
        """Decide, and list what was done to each field."""
        outcome, passes = self._admit(request, previewing=False)
        return replace(outcome, decisions=report.decisions(passes, outcome.findings))

    def explain(self, request: Request) -> Outcome:
        """Preview, list what was done to each field, and say why each other policy does not match."""
        outcome, passes = self._admit(request, previewing=True)
        unmatched: dict[str, str] = {}
        for result in (each.evaluation for each in passes):
            unmatched |= self._indexes[result.target.kind].unmatched(result.target, result.parts)
        if kinds := {each.evaluation.target.kind.name for each in passes}:
            others = (policy for policy in self.policy_set.policies if policy.kind not in kinds)
            unmatched |= {policy.name: messages.OTHER_KIND.format(kind=policy.kind) for policy in others}
        return replace(outcome, decisions=report.decisions(passes, outcome.findings), unmatched=unmatched)

    def _admit(self, request: Request, *, previewing: bool) -> tuple[Outcome, list[Pass]]:
        document, old = request.object, request.old
        name, version = document.get("kind"), document.get("apiVersion")
        kind = KINDS.get(name) if isinstance(name, str) else None
        if kind is None or not (version is None or version in kind.api_versions):
            return _UNTOUCHED, []
        try:
            if old is None or not (request.through_older_version or version == api_versions.OLDER):
                return self._admit_as(kind, request, previewing)
            whole = api_versions.with_newer_fields(document, old)
            current = replace(request, object={**whole, "apiVersion": api_versions.CURRENT})
            outcome, passes = self._admit_as(kind, current, previewing)
            return replace(
                outcome, operations=[*patches.between(document, whole), *outcome.operations]
            ), passes
        except limits.TooLarge as error:
            return Outcome(denial=str(error)), []
        except (TypeError, AttributeError, LookupError, ValueError):
            # Admission comes before the API server's validation, so any field can have any type. Checking
            # every object first would double the cost. With no such field, the error is a fault of ours.
            if (reason := _mistyped(kind, request)) is None:
                raise
            return self._unevaluated(kind, request, reason), []

    def _admit_as(self, kind: Kind, request: Request, previewing: bool) -> tuple[Outcome, list[Pass]]:
        if request.old is not None and self._needs_no_policy(kind, request, request.old):
            return _UNTOUCHED, []
        target = Target(
            kind, request.object, request.old, kind.record_key, request, self.environment, self._cache
        )
        if kind.cluster_spec:
            return parents.admit(target, self._run, previewing=previewing)
        done = self._run(target)
        operations, values = patch.for_values(done.evaluation)
        edits, advice = pods.edits(target, values[0]) if kind.is_pod else (done.edits, [])
        operations += patch.for_record(values[0], kind.record_key, done.record, edits)
        return report.outcome(operations, [done], advice), [done]

    def _run(self, target: Target) -> Pass:
        return pipeline.run(target, self._indexes[target.kind].covering(target.request.namespace))

    def _needs_no_policy(self, kind: Kind, request: Request, old: Json) -> bool:
        """Whether an update is one that the registration keeps away from us."""
        return (
            kind.is_pod
            or request.user == self.environment.kueue_user
            or bool((request.object.get("metadata") or EMPTY).get("deletionTimestamp"))
            or clusters.only_scaled(request.object, old)
        )

    def _unevaluated(self, kind: Kind, request: Request, reason: str) -> Outcome:
        """Deny an object that cannot be evaluated only if an `enforce` could have applied to it."""
        kinds = (kind, raycluster.KIND) if kind.cluster_spec else (kind,)
        if any(self._indexes[each].covering(request.namespace).enforces for each in kinds):
            return Outcome(denial=messages.CANNOT_ENFORCE.format(reason=reason))
        return report.outcome([], [], [messages.advice(messages.NOT_APPLIED, reason=reason)])


def _mistyped(kind: Kind, request: Request) -> str | None:
    for document in filter(None, (request.object, request.old)):
        for place, flaw in validation.mistyped(document, kuberay.OBJECTS[kind.name]):
            return f"{paths.show(place)[:150]} {flaw}"
    return None
