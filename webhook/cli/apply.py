"""`raypolicy apply`: manifests as the API server would store them."""

import difflib
import json
import sys
from typing import Any

import click

from webhook.audit import fields
from webhook.cli import options, previews, terminal
from webhook.documents import writer
from webhook.tools.offline import Preview


@click.command()
@previews.flags
@options.output("yaml", "json", "diff", "patch")
@click.argument("files", type=options.MANIFESTS, nargs=-1, metavar="[FILE]...")
def apply(output: str, **flags: Any) -> None:
    """Print manifests with policy applied.

    FILE is a file, a directory, or - for standard input. Objects of other kinds pass through.
    Warnings go to standard error. A denied object is left out, and the exit status is then 1.

    \b
    Examples:
      raypolicy apply --policies policies -o diff cluster.yaml
      helm template ray-cluster/ | raypolicy apply --policies policies -n ml -
      raypolicy apply --live -o diff cluster.yaml
      raypolicy apply --policies policies --old stored.yaml edited.yaml
    """
    texts, denied = [], False
    for preview in previews.Flags(**flags).previews():
        for warning in preview.warnings:
            terminal.warn(f"{preview.title}: {warning}")
        if preview.denial:
            terminal.error(f"{preview.title} is denied: {preview.denial}")
            denied = True
        else:
            texts.append(_FORMATS[output](preview))
    # Print only at the end, so that a broken input does not send half of the manifests down a pipe.
    text = ("---\n" if output == "yaml" else "").join(texts)
    click.echo(text if output == "diff" else text.encode(), nl=False)
    sys.exit(denied)


def _line(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def _diff(preview: Preview) -> str:
    if not preview.patch:
        return ""
    before, after = (
        writer.to_yaml(fields.without_record(manifest)).splitlines()
        for manifest in (preview.document.value, preview.result)
    )
    lines = difflib.unified_diff(before, after, preview.title, f"{preview.title}, with policy", lineterm="")
    return "".join(terminal.diff_line(line) + "\n" for line in lines)


_FORMATS = {
    "yaml": lambda preview: writer.to_yaml(preview.result),
    "json": lambda preview: _line(preview.result),
    "patch": lambda preview: _line(preview.patch),
    "diff": _diff,
}
