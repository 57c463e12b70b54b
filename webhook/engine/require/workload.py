"""What requirements judge: an object as it will run, and what KubeRay will make of it."""

from collections.abc import Callable
from copy import replace
from typing import Any

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine import limits, parts, sources, variables
from webhook.engine.model import OBJECT, Part, Target
from webhook.engine.result import patch
from webhook.engine.result.report import Run
from webhook.engine.sources import Sources
from webhook.engine.subject import Subject
from webhook.policy import cel
from webhook.policy.substitution import Template
from webhook.workloads import extents, parents, pod_builder, versions
from webhook.workloads.extents import Extent
from webhook.workloads.kinds import raycluster, raycronjob, rayjob
from webhook.workloads.kinds.adapter import Kind
from webhook.workloads.namespaces import Namespace


class Workload:
    """One object, as the policies of its own kind see it. Each view is worked out only when it is needed."""

    def __init__(self, target: Target, family: Family) -> None:
        self.target = target
        # Nothing is merged here, so the object need not be split into its groups.
        whole = Part(OBJECT, target.kind.part, None, "", target.object, target.object, target.object)
        self.subject = Subject(target, [whole])
        self._family = family
        self._sources: Sources | None = None
        self._extents: list[Extent] | None = None

    def sources(self) -> Sources:
        """Return what substitutions and rules read. Here `ray` is the cluster with policy applied."""
        if self._sources is None:
            target, whole = self.target, self.subject.parts
            subject = Subject(target, whole, self._family.ray)
            context = sources.context_of(target, target.object, lambda: subject)
            self._sources = Sources(context, whole[0], target.object)
        return self._sources

    def resolved(self, value: Any) -> Any:
        """Raises Unresolved."""
        return value.resolve(self.sources()) if isinstance(value, Template) else value

    def extents(self) -> list[Extent]:
        """Raises TooLarge."""
        if self._extents is None:
            self._extents = self._measured()
        return self._extents

    def ray_version(self) -> versions.Version | None:
        if (cluster := self._family.cluster()) is None:
            return self.subject.ray_version()
        return raycluster.KIND.ray_version(cluster, paths.get(cluster, ("spec", "headGroupSpec")))

    def borrows_cluster(self) -> bool:
        """Whether it belongs to a job that runs on another cluster, and so brings only its submitter."""
        return not self.target.kind.is_pod and self._family.cluster() is None

    def _measured(self) -> list[Extent]:
        namespace = self.target.request.namespace
        if self.target.kind.is_pod:
            pod = self.target.object.get("spec") or {}
            limits.check_pods([pod], 0)
            return [extents.of_pod("the pod", pod, namespace)]
        cluster, submitter = self._family.cluster(), self._family.submitter()
        templates = extents.templates(cluster or {})
        limits.check_pods([*templates, submitter], len(templates) - 1)
        found = self._family.measured(cluster, extents.of_cluster) if cluster else []
        return [*found, extents.of_pod("the submitter", submitter, namespace)] if submitter else found


class Family:
    """An object and what KubeRay will make of it. `run` applies policy, as admission will when it does."""

    def __init__(self, target: Target, run: Run, *, in_place: bool = False) -> None:
        """With `in_place`, the stored parent's cluster is updated, and no new one is made."""
        self._in_place = in_place
        self._target = target
        self._run = run
        self._made: dict[Kind, Json | None] = {target.kind: target.object}
        self._extents: list[Extent] | None = None

    def workload(self, kind: Kind) -> Workload:
        target = self._target
        if kind is not target.kind:
            made = self.cluster() if kind.has_groups else self._job()
            target = self._child(kind, made or parents.cluster_shell(self._job() or target.object))
        return Workload(target, self)

    def cluster(self) -> Json | None:
        """Return the cluster that the object is or will get."""
        if raycluster.KIND not in self._made:
            self._made[raycluster.KIND] = self._new_cluster() if self._target.kind.cluster_spec else None
        return self._made[raycluster.KIND]

    def measured(self, cluster: Json, measure: Callable[[Json, Namespace], list[Extent]]) -> list[Extent]:
        """Return the extents of the family's one cluster, which `totals` and `rules` share."""
        if self._extents is None:
            self._extents = measure(cluster, self._target.request.namespace)
        return self._extents

    def ray(self) -> cel.Lazy:
        return variables.of_ray(self.cluster(), lambda each: self.measured(each, variables.measured))

    def submitter(self) -> Json | None:
        """Return the spec of a job's submitter pod. The default one has the head's final image."""
        if (job := self._job()) is None:
            return None
        cluster = self.cluster()
        return pod_builder.submitter_pod(
            job["spec"] | ({"rayClusterSpec": cluster["spec"]} if cluster else {})
        )

    def _job(self) -> Json | None:
        if rayjob.KIND not in self._made and self._target.kind is raycronjob.KIND:
            job = parents.job_of(self._target.object)
            self._made[rayjob.KIND] = self._admitted(self._child(rayjob.KIND, job))
        return self._made.get(rayjob.KIND)

    def _new_cluster(self) -> Json | None:
        target = self._target
        if (cluster := parents.cluster_of(self._job() or target.object)) is None:
            return None
        made = self._child(raycluster.KIND, cluster)
        if self._in_place and (
            running := parents.cluster_of({**(target.old or {}), "kind": target.kind.name})
        ):
            made = replace(made, old=self._admitted(replace(made, object=running), recorded=True))
        return self._admitted(made)

    def _child(self, kind: Kind, document: Json) -> Target:
        key = records.TEMPLATE_KEY if kind.has_groups else kind.record_key
        return replace(
            self._target, kind=kind, object=document, old=None, record_key=key, parent=self._target.kind
        )

    def _admitted(self, target: Target, *, recorded: bool = False) -> Json:
        done = self._run(target)
        admitted = parts.joined(done.evaluation.parts, patch.for_values(done.evaluation)[1])
        return patch.edited(admitted, {paths.annotation(target.record_key): done.record} if recorded else {})
