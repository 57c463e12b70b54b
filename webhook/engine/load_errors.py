"""Denies what a broken limit would have matched, since nobody can tell whether the object is within it."""

from webhook.documents import equality
from webhook.engine import messages, parts
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.model import Finding


def denials(result: Evaluation) -> list[Finding]:
    """An update that leaves the spec as it is stored goes ahead, so that re-applies keep working."""
    if (old := result.target.old) is not None:
        new = parts.joined(result.parts, [each.value for each in result.merged])
        if equality.same(new.get("spec"), old.get("spec"), ("spec",)):
            return []
    return [
        Finding(
            "denied", messages.NOT_LOADED.format(error=policy.load_error), policy.name, title="its limits"
        )
        for policy in result.stack.broken
    ]
