"""What `apply` and `explain` share: their flags, and the way from those to a preview of each input."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from webhook.cli import options, terminal
from webhook.tools import inputs
from webhook.tools.offline import Preview, Previewer

flags = options.combine(
    options.policies,
    options.namespace,
    options.files,
    options.old,
    options.operator_scheduler,
    options.assume_apply,
)


@dataclass(frozen=True)
class Flags:
    policies: tuple[Path, ...]
    namespace: str | None
    namespaces: str | None
    old: str | None
    operator_scheduler: str | None
    filename: tuple[str, ...]
    files: tuple[str, ...]
    recursive: bool
    assume_apply: bool

    def previews(self, *, explained: bool = False) -> Iterator[Preview]:
        places = (*self.filename, *self.files)
        options.read_once(*places, self.old, self.namespaces)
        documents = options.manifests(places, recursive=self.recursive)
        policy_set = options.load(self.policies, assume_apply=self.assume_apply)
        engine = options.offline_engine(policy_set, self.operator_scheduler)
        namespaces = inputs.namespaces(self.namespaces)
        stored = inputs.manifests([self.old], recursive=self.recursive) if self.old else ()
        previewer = Previewer(
            engine.explain if explained else engine.preview, namespaces, self.namespace, stored
        )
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
