"""`raypolicy explain KIND/NAME`: where a live object's values came from, read from its record."""

from webhook import records
from webhook.audit import recorded
from webhook.audit.recorded import RecordedValue
from webhook.cli import sessions
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.tools import live_objects
from webhook.tools.targets import Target
from webhook.workloads import pods

_ROLES = {
    "scheduler": "part of the policy's scheduler",
    "kueue": "part of the policy's Kueue settings",
    "tie": "follows from a label or node selector in the same group",
    "seed": "KubeRay's own default, written out so that the policy's values do not replace it",
}


async def reports(session: sessions.Session, target: Target) -> list[Json]:
    """Report on an object, and on the cluster that holds the rest of its values."""
    stored = await live_objects.get(session.connection, session.namespace, target)
    found = [await _report(session, stored, recorded.values(stored))]
    if cluster := await live_objects.cluster_of(session.connection, stored):
        values = recorded.values(cluster)
        if target.kind == "Pod":
            group = paths.get(stored, paths.label(pods.GROUP_LABEL))
            values = [each for each in values if recorded.split_group(each.path)[0] in (None, group)]
        found.append(await _report(session, cluster, values))
    return found


async def _report(session: sessions.Session, stored: Json, values: list[RecordedValue]) -> Json:
    metadata = stored["metadata"]
    names = sorted({each.policy for each in values})
    specs = {name: await live_objects.policy_spec(session.connection, name) for name in names}
    events = await live_objects.events(session.connection, stored)
    unreadable = recorded.is_unreadable(stored)
    return {
        "object": f"{stored['kind']} {metadata['namespace']}/{metadata['name']}",
        "operation": "STORED",
        "matched": names,
        "policies": {
            name: {key: spec[key] for key in ("description", "contact") if spec.get(key)}
            for name, spec in specs.items()
        },
        "unmatched": {},
        "decisions": list(map(_decision, values)),
        "warnings": ["its record cannot be read, so some values may be from policy"] * unreadable,
        "denial": None,
        "skipped": records.text_of(stored, records.SKIP),
        "events": [
            {"time": each.get("lastTimestamp"), "reason": each.get("reason"), "message": each.get("message")}
            for each in events
        ],
    }


def _decision(value: RecordedValue) -> Json:
    return {
        "action": "held" if value.overrode is None else "overridden",
        "field": paths.show(value.path),
        "value": value.value,
        "previous": value.overrode,
        "policy": value.policy,
        "source": "",
        "enforced": value.enforced,
        "reason": _ROLES.get(value.role, ""),
    }
