"""Finds where an update would break an `enforce` that is not going to patch it.

That is so for a pod, which is patched only when it is created, and for the policies that an object would be
under if its claim to be KubeRay's were false. An object is evaluated as if it were new, and whatever
`enforce` would then change is a breach.
"""

from collections.abc import Iterator
from copy import replace

from webhook.documents import equality, paths
from webhook.documents.paths import Json, Path
from webhook.engine import messages, model
from webhook.engine.model import Finding, Target
from webhook.engine.result import patch
from webhook.engine.result.report import Pass, Run

_CONTAINERS: Path = ("spec", "containers")
_DEBUG_CONTAINERS: Path = ("spec", "ephemeralContainers")
_NOT_IN_DEBUG_CONTAINERS = (
    *("resources", "resizePolicy", "ports", "lifecycle", "restartPolicy"),
    *("livenessProbe", "readinessProbe", "startupProbe"),
)


def added(target: Target, run: Run, new: Json, *excused: Json) -> list[Finding]:
    """Return a denial for each breach that `new` has and that none of the `excused` objects has too."""
    found = dict(_breaches(target, run, new))
    for document in excused:
        if found:
            known = dict(_breaches(target, run, document))
            found = {key: finding for key, finding in found.items() if key not in known}
    return list(found.values())


def _breaches(target: Target, run: Run, document: Json) -> Iterator[tuple[str, Finding]]:
    """Yield each breach, with a key that is the same wherever a field is wrong in the same way."""
    debug = paths.get(document, _DEBUG_CONTAINERS) or []
    if debug:
        document = paths.put(document, _CONTAINERS, [*paths.get(document, _CONTAINERS), *debug])
    debug_names = [paths.named(container.get("name") or "") for container in debug]

    for finding in _findings(run(_as_new(target, document))):
        path = finding.path
        if path[:2] == _CONTAINERS and len(path) > 2 and path[2] in debug_names:
            if len(path) > 3 and path[3] in _NOT_IN_DEBUG_CONTAINERS:
                continue
            finding = replace(finding, path=(*_DEBUG_CONTAINERS, *path[2:]))
        yield repr((finding.policy, finding.part, path, finding.reason, finding.previous)), finding


def _as_new(target: Target, document: Json) -> Target:
    request = target.request
    unrecorded = patch.edited(document, {paths.annotation(target.record_key): None})
    as_new = replace(
        request,
        object=unrecorded,
        old=None,
        attributes=lambda: request.attributes() | {"operation": "UPDATE"},
    )
    return Target(target.kind, unrecorded, None, target.record_key, as_new, target.environment, target.cache)


def _findings(done: Pass) -> Iterator[Finding]:
    yield from (finding for finding in done.findings if finding.action == "denied")
    result = done.evaluation
    for part, merged in zip(result.parts, result.merged, strict=True):
        for rule in (write.rule for write in merged.writes):
            if model.is_binding(rule) and rule.role != "seed":
                sent, wanted = paths.get(part.sent, rule.path), paths.get(merged.value, rule.path)
                if not equality.same(sent, wanted, rule.path):
                    reason = messages.not_patched(wanted, sent, rule.path)
                    yield replace(model.finding("denied", rule, reason, part.key), previous=sent)
