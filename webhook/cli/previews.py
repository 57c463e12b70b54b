"""What `apply` and `explain` share: their flags, and the way from those to a preview of each input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from webhook.cli import options, policy_files, terminal
from webhook.documents.reader import Document
from webhook.engine import Engine
from webhook.policy.crd_fields import Crds
from webhook.tools import inputs
from webhook.tools.offline import Caller, Preview, Previewer

flags = options.combine(
    options.policies,
    options.namespace,
    options.files_options,
    options.old,
    options.operator_scheduler,
    options.assume_apply,
    click.option("--as-operator", is_flag=True, help="Believe owner references, as for KubeRay's requests."),
    click.option("--user", metavar="NAME", help="Who sends the request, for ${user} and conditions."),
    options.now,
    options.access,
)


@dataclass(frozen=True)
class Flags:
    policies: tuple[Path, ...]
    live: bool
    crds: Crds
    access: options.Access
    namespace: str | None
    namespaces: str | None
    old: str | None
    operator_scheduler: str | None
    filename: tuple[str, ...]
    files: tuple[str, ...]
    recursive: bool
    assume_apply: bool
    as_operator: bool
    user: str | None
    now: float

    @property
    def caller(self) -> Caller:
        return Caller(self.user or self.access.as_user or "", self.as_operator, self.now)

    def previews(self, *, explained: bool = False) -> Iterator[Preview]:
        places = (*self.filename, *self.files)
        options.read_once(*places, self.old, self.namespaces)
        if self.access.given and not self.live:
            raise click.UsageError("--kubeconfig, --context and --as are for use with --live")
        if self.namespaces and self.live:
            raise click.UsageError("give --namespaces or --live, not both")
        given = policy_files.given_policies(
            self.policies, self.crds, live=self.live, namespace=self.namespace
        )
        documents = options.manifests(places, recursive=self.recursive)
        if self.live or given is None:
            from webhook.cli import live_previews  # The cluster's client is slow to import.

            return live_previews.previews(self, given, list(documents), explained=explained)
        engine = given.offline_engine(self.operator_scheduler, assume_apply=self.assume_apply)
        return self._offline(engine, documents, explained)

    def _offline(self, engine: Engine, documents: Iterable[Document], explained: bool) -> Iterator[Preview]:
        namespaces = inputs.namespaces(self.namespaces)
        stored = inputs.manifests([self.old], recursive=self.recursive) if self.old else ()
        decide = engine.explain if explained else engine.preview
        previewer = Previewer(decide, namespaces, self.namespace, stored, caller=self.caller)
        seen = set(namespaces.listed)
        for document in documents:
            preview = previewer.preview(document, recall=explained)
            if preview.outcome and self.old and preview.operation == "CREATE":
                terminal.warn(f"{preview.title}: not in {self.old}, so this is a CREATE")
            if preview.outcome and namespaces.listed and preview.namespace not in seen:
                seen.add(preview.namespace)
                terminal.warn(
                    f"namespace {preview.namespace} is not in {self.namespaces}, so it has no labels"
                )
            yield preview
