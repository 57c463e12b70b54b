"""Objects that name one of KubeRay's kinds as their owner, when the user is not KubeRay.

An owner reference is the author's to write, so it must not get an object past `enforce` or `require`.
"""

from collections.abc import Callable
from copy import replace

from webhook.documents import patches
from webhook.engine import breaches, messages
from webhook.engine.model import Target
from webhook.engine.request import Request
from webhook.engine.result import report
from webhook.engine.result.outcome import Outcome
from webhook.engine.result.report import Pass, Run
from webhook.workloads import ownership


def is_unverified(request: Request) -> bool:
    return not request.by_operator and bool(ownership.rights_needed(request.object))


def without_owner(request: Request) -> Request:
    old = None if request.old is None else ownership.without_owner(request.old)
    return replace(request, object=ownership.without_owner(request.object), old=old)


def readings(request: Request) -> list[Request]:
    """Return the request in each form that has to pass. A stored object may have that owner, or not."""
    if not is_unverified(request):
        return [request]
    return [without_owner(request)] if request.old is None else [without_owner(request), request]


def mutate(
    target: Target,
    ownerless: Request,
    patched: Callable[[Target], tuple[Outcome, list[Pass]]],
    run: Run,
) -> tuple[Outcome, list[Pass]]:
    """A new object is taken as having no owner.

    A stored one may well be KubeRay's, and must not change because of who edits it. So it is patched as it
    stands, and denied if the result would not do for one without an owner.
    """
    note = messages.advice(messages.OWNER_NOT_BELIEVED)
    if ownerless.old is None:
        outcome, passes = patched(replace(target, object=ownerless.object, request=ownerless))
        warnings = [*outcome.warnings, note.reason]
        return replace(outcome, findings=[*outcome.findings, note], warnings=warnings), passes
    outcome, passes = patched(target)
    final = patches.apply(target.object, outcome.patch)
    if found := breaches.added(target, run, ownership.without_owner(final), ownerless.old, final):
        denied = report.outcome([], passes, found)
        return replace(denied, denial=f"{denied.denial}; {note.reason}"), passes
    return outcome, passes
