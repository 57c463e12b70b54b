"""`raypolicy explain KIND/NAME`: a live object's record, with its cluster, its policies and its Events."""

from collections.abc import Sequence

from webhook.audit import recorded
from webhook.audit.recorded import RecordedValue
from webhook.cli import explain_record, sessions
from webhook.cluster import client
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.tools import live_objects
from webhook.tools.targets import Target
from webhook.workloads import pods


async def reports(session: sessions.Session, target: Target) -> list[Json]:
    """Report on an object, and on the cluster that holds the rest of its values."""
    try:
        stored = await live_objects.get(session.connection, session.namespace, target)
    except client.ApiError as error:
        if error.status != 404:
            raise
        hint = "If it was denied, it was never stored; kubectl apply --dry-run=server says why"
        raise client.ApiError(404, f"{error} in {session.namespace}. {hint}") from None
    found = [await _report(session.connection, stored, recorded.values(stored))]
    if cluster := await live_objects.cluster_of(session.connection, stored):
        values = recorded.values(cluster)
        if target.kind == "Pod":
            group = paths.get(stored, paths.label(pods.GROUP_LABEL))
            values = [each for each in values if recorded.split_group(each.path)[0] in (None, group)]
        found.append(await _report(session.connection, cluster, values))
    return found


async def _report(connection: client.Client, stored: Json, values: Sequence[RecordedValue]) -> Json:
    report = explain_record.report(stored, values)
    for name in report["matched"]:
        spec = await live_objects.policy_spec(connection, name)
        report["policies"][name] = {key: spec[key] for key in ("description", "contact") if spec.get(key)}
    report["events"] = [
        {"time": each.get("lastTimestamp"), "reason": each.get("reason"), "message": each.get("message")}
        for each in await live_objects.events(connection, stored)
    ]
    return report
