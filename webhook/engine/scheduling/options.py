"""Merges the `scheduler` blocks of a stack, and spells the result out as settings."""

from collections.abc import Iterable, Iterator, Mapping
from copy import replace
from dataclasses import dataclass
from typing import Any

import msgspec

from webhook.documents.paths import Path
from webhook.engine import model
from webhook.engine.merge.stack import Choice, Stack
from webhook.engine.model import Finding
from webhook.policy import grammar, shapes, substitution
from webhook.policy.model import Setting
from webhook.schedulers import registry
from webhook.schedulers.contract import Scheduler

NAME: Path = ("spec", "schedulerName")

_APPLICATION = substitution.Template("${applicationId}", shapes.STRING)
_LABEL = shapes.LABELS.at(("",))


@dataclass(frozen=True, slots=True, eq=False)
class Options:
    """The scheduler that policy asks for, and the candidates for each of its options, strongest first."""

    scheduler: Scheduler
    base: Setting
    """The setting that names the scheduler, or else its strongest option."""
    scheduler_name: str | None
    """None where the author has chosen the scheduler."""
    candidates: Mapping[str, list[Setting]]
    unsupported: tuple[Finding, ...] = ()

    def enforces(self, option: str) -> bool:
        return any(each.enforced for each in self.candidates.get(option, ()))

    @property
    def insists(self) -> bool:
        """Whether the scheduler itself is enforced."""
        return self.scheduler_name is not None and (self.base.enforced or self.enforces("schedulerName"))

    @property
    def gangs(self) -> bool:
        return "gang" not in self.candidates or bool(self.candidates["gang"][0].value)


class AuthorsKeys(msgspec.Struct, frozen=True):
    """What the author has already said to the scheduler, as sources of settings. "" cannot be repeated."""

    queue: str | None = None
    application: str | None = None
    gang: bool = False


def wanted(stack: Stack) -> Options | None:
    """Merge the strongest block that names a scheduler with those that name no other."""
    named = [block["name"] for block in stack.schedulers if "name" in block]
    if not named:
        return None
    base = max(named, key=model.strength)
    scheduler = registry.SCHEDULERS[base.value]
    options = _options(stack.schedulers, scheduler)
    refused = [
        model.finding("denied" if each.enforced else "guarded", each, reason)
        for option, (each, *_) in options.items()
        if (reason := grammar.unsupported(scheduler, option, each.value))
    ]
    name = options["schedulerName"][0].value if "schedulerName" in options else scheduler.scheduler_name
    return Options(scheduler, base, name, options, tuple(refused))


def enforced_on(stack: Stack, scheduler: Scheduler) -> Options | None:
    """Return the enforced options for a scheduler that a workload has already, if there are any."""
    blocks = [block for block in stack.schedulers if any(each.enforced for each in block.values())]
    options = _options(blocks, scheduler)
    return Options(scheduler, next(iter(options.values()))[0], None, options) if options else None


def _options(blocks: Iterable[Mapping[str, Setting]], scheduler: Scheduler) -> dict[str, list[Setting]]:
    fitting = [block for block in blocks if "name" not in block or block["name"].value == scheduler.name]
    options: dict[str, list[Setting]] = {}
    for setting in sorted(
        (each for block in fitting for each in block.values()), key=model.strength, reverse=True
    ):
        options.setdefault(str(setting.path[-1]), []).append(setting)
    return options


def for_cluster(wanted: Options, keys: AuthorsKeys, named: bool) -> Choice:
    """Spell the options out for a cluster. Keys that hold the cluster's name wait until it is `named`."""
    scheduler = wanted.scheduler
    shared = [
        (scheduler.queue, _queue(wanted, keys)),
        (scheduler.priority, wanted.candidates.get("priorityClassName", [])),
    ]
    pod = _name(wanted)
    if named:
        # An application or a PodGroup of the author's could be in any queue.
        fixed = wanted.enforces("queue")
        if fixed or keys.application != "":
            value = (
                _APPLICATION
                if fixed or not keys.application
                else substitution.compiled(keys.application, _LABEL)
            )
            shared.append((scheduler.application, [replace(wanted.base, value=value, enforced=fixed)]))
        fixed = wanted.enforces("gang") or (fixed and scheduler.reservation is not None)
        if wanted.gangs and (fixed or not keys.gang):
            for path, raw in scheduler.gang.items():
                value = substitution.compiled(raw, _LABEL if "labels" in path else shapes.STRING)
                pod += placed(
                    [replace(wanted.base, value=value, enforced=fixed, title="scheduler.gang")], [path]
                )
    pod += (each for where, settings in shared for each in placed(settings, where.pod))
    return Choice(
        tuple(each for where, settings in shared for each in placed(settings, where.cluster)),
        tuple(replace(each, path=("template", *each.path)) for each in pod),
        scheduler,
    )


def for_operator(wanted: Options, keys: AuthorsKeys) -> Choice:
    """Spell the options out as the labels that KubeRay's own batch scheduler reads."""
    labels = wanted.scheduler.operator
    assert labels is not None
    gang = replace(wanted.base, value="true", enforced=wanted.enforces("gang"))
    settings = (
        *placed(_queue(wanted, keys), labels.queue),
        *placed(wanted.candidates.get("priorityClassName", []), labels.priority),
        *placed([replace(wanted.base, value=_APPLICATION, enforced=False)], labels.application),
        *placed([gang] if wanted.gangs else [], labels.gang),
    )
    return Choice(settings)


def for_pod(wanted: Options, keys: AuthorsKeys) -> Choice:
    scheduler = wanted.scheduler
    settings = [
        *_name(wanted),
        *placed(_queue(wanted, keys), scheduler.queue.pod),
        *placed(wanted.candidates.get("priorityClassName", []), scheduler.priority.pod),
    ]
    fixed = wanted.enforces("queue") or wanted.enforces("podGroup")
    if scheduler.pod_group and wanted.gangs and (fixed or not (keys.gang or keys.application)):
        path, prefix = scheduler.pod_group
        for group in wanted.candidates.get("podGroup", ()):
            value = substitution.compiled(prefix + substitution.source_of(group.value), _LABEL)
            settings += placed([replace(group, value=value, enforced=fixed)], [path])
    return Choice(tuple(settings))


def placed(settings: Iterable[Setting], where: Iterable[Path]) -> Iterator[Setting]:
    return (replace(each, path=path, role="scheduler") for each in settings for path in where)


def _name(wanted: Options) -> list[Setting]:
    if wanted.scheduler_name is None:
        return []
    return list(placed([replace(wanted.base, value=wanted.scheduler_name, enforced=wanted.insists)], [NAME]))


def _queue(wanted: Options, keys: AuthorsKeys) -> list[Setting]:
    candidates = wanted.candidates.get("queue", [])
    if keys.queue is None or wanted.enforces("queue"):
        return candidates
    # The scheduler reads the queue from more than one place, and all must say what the author did.
    value: Any = substitution.compiled(keys.queue, shapes.text(wanted.scheduler.queue_format))
    return [replace(wanted.base, value=value, enforced=False, title="scheduler.queue")] if value else []
