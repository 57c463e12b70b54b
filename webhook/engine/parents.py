"""RayJobs, RayServices and RayCronJobs: one pass over their own fields, and one over the cluster inside.

That cluster is patched only where something reads it before it exists. Otherwise the parent stays as Git
holds it, and its author only hears what the cluster will get.
"""

from collections.abc import Sequence
from copy import replace

import msgspec

from webhook import records
from webhook.documents import patches, paths
from webhook.documents.paths import Json, Path
from webhook.engine import messages, parts
from webhook.engine.model import Finding, Target
from webhook.engine.result import patch, report
from webhook.engine.result.outcome import Outcome
from webhook.engine.result.report import Pass, Run
from webhook.schedulers import kueue
from webhook.workloads import parents
from webhook.workloads.kinds import raycluster, raycronjob, rayjob

_RECORD = paths.annotation(records.TEMPLATE_KEY)


class _Cluster(msgspec.Struct, frozen=True):
    """What the pass over a parent's cluster made of the parent."""

    parent: Json
    done: Pass
    is_stored: bool = False
    advice: Sequence[Finding] = ()
    denial: str | None = None


def admit(target: Target, run: Run, *, previewing: bool) -> tuple[Outcome, list[Pass]]:
    """With `previewing`, the patch shows what the cluster will get even where it is not stored."""
    own = run(target)
    parent = _with_own_fields(own)
    if target.kind is raycronjob.KIND and not messages.denial(own.findings):
        return _cron_job(target, own, parent, run, previewing)
    cluster = None if messages.denial(own.findings) else parents.cluster_of(parent)
    if cluster is None:
        return report.outcome(patches.between(target.object, parent), [own]), [own]
    inner = _cluster(_for_parent(target, parent), cluster, run, previewing)
    patched = inner.parent
    if inner.is_stored and paths.get(patched, parents.HEAD_IMAGE) != paths.get(parent, parents.HEAD_IMAGE):
        # A submitter that we filled in runs the head's image.
        patched = _with_own_fields(run(_for_parent(target, patched)))

    # Settle the annotations that would act on the cluster once KubeRay has copied them there.
    edits: dict[Path, object] = {}
    advice = list(inner.advice)
    if not parents.deletes_workers(patched):
        edits[parents.DELETES_WORKERS] = None
    elif inner.done.evaluation.stack.turns_autoscaling_on:
        edits[parents.DELETES_WORKERS] = "true"
    if records.text_of(patched, records.REFRESH) is not None:
        edits[paths.annotation(records.REFRESH)] = None
        advice.append(messages.advice(messages.REFRESH_THE_CLUSTER, kind=target.kind.name))
    operations = patches.between(target.object, patch.edited(patched, edits))
    return report.outcome(operations, [own, inner.done], advice, inner.denial), [own, inner.done]


def _cron_job(
    target: Target, own: Pass, cron_job: Json, run: Run, previewing: bool
) -> tuple[Outcome, list[Pass]]:
    """Admit a job of the cron job's on trial. KubeRay tells nobody when a real one is denied."""

    def trial(document: Json) -> tuple[Json, Outcome, list[Pass]]:
        job, kind = parents.job_of(document), rayjob.KIND
        made = replace(target, kind=kind, old=None, record_key=kind.record_key, parent=target.kind)
        return job, *admit(_for_parent(made, job), run, previewing=previewing)

    job, outcome, passes = trial(cron_job)
    denial, advice = outcome.denial, []
    if previewing and outcome.patch:
        cron_job = paths.put(cron_job, parents.JOB_TEMPLATE, patches.apply(job, outcome.patch)["spec"])
        advice.append(messages.advice(messages.CRON_PREVIEW))
    elif not previewing:
        passes = [replace(each, applied=set()) for each in passes]
    old = None if target.request.refresh else target.old
    if denial and old is not None and trial(old)[1].denial == denial:
        advice.append(messages.advice(messages.JOBS_DENIED, denial=denial))
        denial, passes = None, list(map(_without_denials, passes))
    operations = patches.between(target.object, cron_job)
    return report.outcome(operations, [own, *passes], advice, denial), [own, *passes]


def _without_denials(done: Pass) -> Pass:
    return replace(done, findings=[each for each in done.findings if each.action != "denied"])


def _for_parent(target: Target, parent: Json) -> Target:
    return replace(target, object=parent, request=replace(target.request, object=parent))


def _with_own_fields(done: Pass) -> Json:
    _, (parent,) = patch.for_values(done.evaluation)
    return patch.edited(
        parent, {paths.annotation(done.evaluation.target.record_key): done.record, **done.edits}
    )


def _cluster(outer: Target, cluster: Json, run: Run, previewing: bool) -> _Cluster:
    kind, parent, old = outer.kind, outer.object, outer.old
    new = replace(
        outer,
        kind=raycluster.KIND,
        object=cluster,
        old=None,
        record_key=records.TEMPLATE_KEY,
        parent=outer.parent or kind,
        named=False,
    )
    is_read = bool(outer.environment.operator_scheduler) and kind.read_by_batch_scheduler
    if old is not None and (is_read or paths.get(old, _RECORD) or paths.get(parent, kueue.QUEUE)):
        done, is_read = run(replace(new, old=parents.cluster_of({**old, "kind": kind.name}))), True
    else:
        done = run(new)
        queued = kind.read_by_kueue and paths.get(done.evaluation.merged[0].value, kueue.QUEUE) is not None
        is_read = old is None and (is_read or queued)
    if is_read:
        return _Cluster(
            _with_cluster(outer, done, {_RECORD: done.record, **done.edits}), done, is_stored=True
        )

    if previewing:
        done = run(replace(new, named=True))
    advice = []
    if old is not None and not outer.request.refresh and (denial := messages.denial(done.findings)):
        # Its cluster may be running, under the policy of its day.
        advice.append(messages.advice(messages.NEW_CLUSTER_DENIED, denial=denial))
        done = _without_denials(done)
    denial = _outranked_label(done, old)
    if previewing and done.record is not None:
        advice.append(messages.advice(messages.PREVIEW, kind=kind.name))
        return _Cluster(_with_cluster(outer, done, {}), done, advice=advice, denial=denial)
    return _Cluster(
        patch.edited(parent, {_RECORD: None}), replace(done, applied=set()), advice=advice, denial=denial
    )


def _with_cluster(outer: Target, done: Pass, edits: dict[Path, object]) -> Json:
    """Return the parent with the patched cluster inside."""
    _, values = patch.for_values(done.evaluation)
    sent, result = done.evaluation.target.object, parts.joined(done.evaluation.parts, values)
    # KubeRay copies the cluster's labels and annotations from its parent.
    for field in ("labels", "annotations"):
        old, new = (paths.get(each, ("metadata", field)) or {} for each in (sent, result))
        edits = {("metadata", field, k): new.get(k) for k in (*old, *new) if old.get(k) != new.get(k)} | edits
    return patch.edited(paths.put(outer.object, outer.kind.cluster_spec or (), result["spec"]), edits)


def _outranked_label(done: Pass, old: Json | None) -> str | None:
    """Deny a parent whose own label a scheduler would prefer to the one that is enforced on its cluster."""
    scheduler = done.evaluation.choice.scheduler if done.evaluation.choice else None
    if scheduler is None or not scheduler.always_gangs:
        return None
    for write in reversed(done.evaluation.merged[0].writes):
        rule = write.rule
        if rule.role == "scheduler" and write.was not in (None, paths.get(old, rule.path)):
            return messages.OWNERS_LABEL_WINS.format(
                policy=rule.policy, field=rule.title, scheduler=scheduler.name, label=rule.path[-1]
            )
    return None
