"""`apply --live` and `explain --live`: previews with the cluster's policies, namespaces and objects."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from webhook.cli import policy_files, sessions, terminal
from webhook.cluster import client
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.tools import fleet, inputs, offline
from webhook.tools.offline import Preview, Previewer
from webhook.workloads.kinds import APIS

if TYPE_CHECKING:
    from webhook.cli.previews import Flags


def previews(
    flags: Flags,
    given: policy_files.GivenPolicies | None,
    documents: Sequence[Document],
    *,
    explained: bool,
) -> Iterator[Preview]:
    """Preview each document. One that exists in the cluster is an UPDATE, unless --old is given."""

    async def work(session: sessions.Session) -> list[Preview]:
        homes = {
            each: inputs.metadata(each).get("namespace") or session.namespace
            for each in documents
            if offline.is_ours(each.value)
        }
        names = sorted(set(homes.values()))
        scope = names[0] if len(names) == 1 else None
        engine = await session.engine(given, flags.operator_scheduler, scope, assume_apply=flags.assume_apply)
        snapshot = await fleet.snapshot(session.connection, scope)
        for name in names:
            if name not in snapshot.listed:
                raise client.ApiError(404, f'namespaces "{name}" not found')
            if not snapshot.listed[name].opted_in:
                terminal.warn(f"namespace {name} has not opted in, so this is what it would get if it did")
        if flags.old:
            stored = list(inputs.manifests([flags.old], recursive=flags.recursive))
        else:
            found = [await _stored(session.connection, each, home) for each, home in homes.items()]
            stored = [Document(each, "the cluster", lambda: (1, None, None)) for each in found if each]
        decide = engine.explain if explained else engine.preview
        previewer = Previewer(
            decide,
            snapshot,
            flags.namespace,
            stored,
            default=session.namespace,
            caller=flags.caller,
        )
        return [previewer.preview(each) for each in documents]

    return iter(sessions.run(work, flags.access, flags.namespace))


async def _stored(connection: client.Client, document: Document, namespace: str) -> Json | None:
    if not (name := inputs.metadata(document).get("name")):
        return None
    return await connection.find(client.path(APIS[document.value["kind"]], namespace, name))
