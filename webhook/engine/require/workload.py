"""What requirements judge: an object as it will run, and what KubeRay will make of it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine import limits, parts, sources
from webhook.engine.model import Target
from webhook.engine.result import patch
from webhook.engine.result.report import Pass
from webhook.engine.sources import Sources
from webhook.engine.subject import Subject
from webhook.workloads import extents, parents, pod_builder, versions
from webhook.workloads.extents import Extent
from webhook.workloads.kinds import raycluster, raycronjob, rayjob
from webhook.workloads.kinds.adapter import Kind

Run = Callable[[Target], Pass]


@dataclass(frozen=True)
class Workload:
    """One object, as the policies of its own kind see it. Each view is worked out only when it is needed."""

    target: Target
    cluster: Callable[[], Json | None]
    """Gives the cluster that it is or will get, with policy applied."""
    job: Callable[[], Json | None]
    """Gives the job whose submitter counts as a part of it."""

    @functools.cached_property
    def subject(self) -> Subject:
        return Subject(self.target, parts.split(self.target.kind, self.target.object))

    @functools.cached_property
    def sources(self) -> Sources:
        """What substitutions and rules read. Here `ray` is the cluster with policy applied."""
        subject = Subject(self.target, self.subject.parts, self.cluster)
        context = replace(
            sources.context_of(self.target, self.target.object, subject.parts), subjects=[subject]
        )
        return Sources(context, subject.parts[0], self.target.object)

    @functools.cached_property
    def extents(self) -> list[Extent]:
        """Raises TooLarge."""
        namespace = self.target.request.namespace
        if self.target.kind.is_pod:
            pod = self.target.object.get("spec") or {}
            limits.check_pods([pod], 0)
            return [extents.of_pod("the pod", pod, namespace)]
        cluster, job = self.cluster(), self.job()
        submitter = job and pod_builder.submitter_pod(job["spec"])
        templates = extents.templates(cluster or {})
        limits.check_pods([*templates, submitter], len(templates) - 1)
        found = extents.of_cluster(cluster, namespace) if cluster else []
        return [*found, extents.of_pod("the submitter", submitter, namespace)] if submitter else found

    @property
    def labels(self) -> Mapping[str, str]:
        return self.subject.labels()

    @property
    def ray_version(self) -> versions.Version | None:
        cluster = None if self.target.kind.has_groups else self.cluster()
        if cluster is None:
            return self.subject.ray_version()
        return raycluster.KIND.ray_version(cluster, paths.get(cluster, ("spec", "headGroupSpec")))

    @property
    def borrows_cluster(self) -> bool:
        """Whether it belongs to a job that runs on another cluster, and so brings only its submitter."""
        return not self.target.kind.is_pod and self.cluster() is None


def kinds_of(kind: Kind) -> tuple[Kind, ...]:
    """Return the kinds of policy that concern an object: its own, and those of what it leads to."""
    if kind is raycronjob.KIND:
        return kind, rayjob.KIND, raycluster.KIND
    return (kind, raycluster.KIND) if kind.cluster_spec else (kind,)


class Family:
    """An object and what KubeRay will make of it. `run` applies policy, as admission will when it does."""

    def __init__(self, target: Target, run: Run, *, in_place: bool = False) -> None:
        """With `in_place`, the stored parent's cluster is updated, and no new one is made."""
        self._in_place = in_place
        self._target = target
        self._run = run

    def workload(self, kind: Kind) -> Workload:
        target = self._target
        if kind is not target.kind:
            made = self._cluster if kind.has_groups else self._job
            target = self._child(kind, made or parents.cluster_shell(self._job or target.object))
        return Workload(target, lambda: self._cluster, lambda: self._with_patched_head)

    @functools.cached_property
    def _job(self) -> Json | None:
        target = self._target
        if target.kind is raycronjob.KIND:
            return self._admitted(self._child(rayjob.KIND, parents.job_of(target.object)))
        return target.object if target.kind is rayjob.KIND else None

    @functools.cached_property
    def _cluster(self) -> Json | None:
        target = self._target
        if not target.kind.cluster_spec:
            return target.object if target.kind.has_groups else None
        cluster = parents.cluster_of(self._job or target.object)
        if cluster is None:
            return None
        made = self._child(raycluster.KIND, cluster)
        if self._in_place and (
            running := parents.cluster_of({**(target.old or {}), "kind": target.kind.name})
        ):
            made = replace(made, old=self._admitted(replace(made, object=running), recorded=True))
        return self._admitted(made)

    @functools.cached_property
    def _with_patched_head(self) -> Json | None:
        """KubeRay gives its default submitter the image that the head really has."""
        job, cluster = self._job, self._cluster
        return paths.put(job, parents.CLUSTER_SPEC["RayJob"], cluster["spec"]) if job and cluster else job

    def _child(self, kind: Kind, document: Json) -> Target:
        key = records.TEMPLATE_KEY if kind.has_groups else kind.record_key
        return replace(
            self._target, kind=kind, object=document, old=None, record_key=key, parent=self._target.kind
        )

    def _admitted(self, target: Target, *, recorded: bool = False) -> Json:
        done = self._run(target)
        admitted = parts.joined(done.evaluation.parts, patch.for_values(done.evaluation)[1])
        return patch.edited(admitted, {paths.annotation(target.record_key): done.record} if recorded else {})
