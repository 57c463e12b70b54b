"""Evaluates a job against the policies for its kind, and adds the result to an outcome."""

from msgspec.structs import replace

from webhook.documents import paths
from webhook.engine import adjusting, advising, evaluating, finishing, records, scopes, wishes
from webhook.engine.catalogs import Catalog
from webhook.engine.facts import Environment
from webhook.engine.outcomes import Outcome
from webhook.engine.runs import Job, Run
from webhook.engine.scopes import Note, Scope
from webhook.engine.stacks import Planner
from webhook.policy import grammar
from webhook.policy.model import PolicySet, Setting
from webhook.policy.substitution import Template

_WOULD = {"denied": "would deny the request: ", "guarded": "would be left out: ", "warned": ""}


class Runner:
    def __init__(self, policy_set: PolicySet, environment: Environment) -> None:
        self.environment = environment
        self.catalogs = {
            kind: Catalog(policy for policy in policy_set.policies if policy.kind == kind)
            for kind in grammar.TARGETS
        }
        self._planner = Planner(environment)

    def run(self, job: Job, outcome: Outcome) -> tuple[Run, str | None]:
        """Return the settled run and its record. Raises TooLarge."""
        shelf = self.catalogs[job.kind].shelf(job.request.namespace)
        run = evaluating.evaluate(job, shelf, self._planner)
        if run.audited:
            try:
                run.notes += _audit_notes(run, evaluating.evaluate(job, shelf, self._planner, auditing=True))
            except evaluating.TooLarge as error:
                outcome.advice.append(f"the policies in Audit mode were not evaluated, because {error}")
        if not paths.get(job.object, ("metadata", "name")) and not _uses_name(run):
            run.scopes[0].context.name = ""
        outcome.include(run)
        text = finishing.record(run)
        if text is not None and len(text) > records.LONGEST:
            raise evaluating.TooLarge(f"the record of what policy sets would be over {records.LONGEST} bytes")
        if job.kind == "RayCluster":
            outcome.advice += advising.advice(run)
        return run, text


def _uses_name(run: Run) -> bool:
    values = (adjusting.operand(write.setting) for scope in run.scopes for write in scope.writes)
    sources = (each.source for value in values if isinstance(value, Template) for each in value.references)
    return not {"name", "applicationId"}.isdisjoint(sources)


def _audit_notes(real: Run, audit: Run) -> list[Note]:
    """Say what the policies in Audit mode would do, given a run in which they applied."""
    names = {policy.name for policy in real.audited}
    notes = []
    for scope, unchanged in zip(audit.scopes, real.scopes, strict=True):
        for setting in (write.setting for write in scope.writes):
            value, current = (paths.get(each.final, setting.path) for each in (scope, unchanged))
            if setting.policy in names and value != current and not _goes_without_saying(setting, scope):
                notes.append(Note("audit", setting, "", scope.key, value, current))
    said = Outcome()
    said.include(audit)
    for _, note in said.notes:
        if note.setting.policy in names and note.action in _WOULD:
            notes.append(replace(note, action="audit", reason=_WOULD[note.action] + note.reason))
    return notes


def _goes_without_saying(setting: Setting, scope: Scope) -> bool:
    """Whether a value is an earlier one, or only follows from another that is reported."""
    in_template = scope.key != scopes.OBJECT and setting.path[1:] != wishes.NAME
    return bool(setting.entry) or setting.role == "seed" or (setting.role == "scheduler" and in_template)
