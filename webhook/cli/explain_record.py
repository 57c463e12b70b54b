"""`raypolicy explain` with no policies: where a stored object's values came from, read from its record."""

from collections.abc import Sequence

from webhook import records
from webhook.audit import recorded
from webhook.audit.recorded import RecordedValue
from webhook.documents import paths
from webhook.documents.paths import Json

_UNREADABLE = "its record cannot be read, so some values may be from policy"
_REASONS = {
    "scheduler": "part of the policy's scheduler",
    "kueue": "part of the policy's Kueue settings",
    "tie": "follows from a label or node selector in the same group",
    "seed": "KubeRay's own default, written out so that the policy's values do not replace it",
    "add": "the policy added to this list",
    "remove": "the policy took out what is missing",
}


def report(stored: Json, values: Sequence[RecordedValue]) -> Json:
    metadata = stored["metadata"]
    return {
        "object": f"{stored['kind']} {metadata.get('namespace')}/{metadata.get('name')}",
        "operation": "STORED",
        "matched": sorted({each.policy for each in values}),
        "policies": {},
        "unmatched": {},
        "decisions": list(map(_decision, values)),
        "warnings": [_UNREADABLE] if recorded.is_unreadable(stored) else [],
        "denial": None,
        "skipped": records.text_of(stored, records.SKIP),
        "events": [],
    }


def _decision(value: RecordedValue) -> Json:
    return {
        "action": "held" if value.overrode is None or value.edit == "add" else "overridden",
        "field": paths.show(value.path),
        "value": value.value,
        "previous": value.overrode,
        "policy": value.policy,
        "source": "",
        "enforced": value.enforced,
        "reason": _REASONS.get(value.role or value.edit, ""),
    }
