"""`raypolicy bundle`: a folder of policy files in a form that one command installs."""

import json
import re
from pathlib import Path

import click

from webhook.cli import options, terminal
from webhook.documents import writer
from webhook.policy import definitions, loader


@click.command()
@click.argument("places", metavar="PATH...", nargs=-1, required=True, type=options.PLACE)
@options.output("resources", "helm")
def bundle(places: tuple[Path, ...], output: str) -> None:
    """Print a folder of policies, ready to install.

    Test cases and other files are left out. The API server, or Helm's upgrade, refuses a policy that does
    not load.

    \b
    Examples:
      raypolicy bundle policies | kubectl apply -f -
      raypolicy bundle -o helm policies | helm upgrade raypolicy CHART --reuse-values -f -
    """
    files = {file: place for place in places for file in loader.files(place)}
    for problem in loader.misnamed(places):
        terminal.warn(str(problem))
    contents = {file: file.read_bytes() for file in files}
    documents = [each for file, data in contents.items() for each in loader.documents(data, str(file))]
    for each in documents:
        # kubectl would create any other object without complaint.
        if not isinstance(each.value, dict) or each.value.get("kind") not in definitions.KINDS:
            kinds = ", ".join(definitions.KINDS)
            raise click.ClickException(f"{each.file}:{each.line(())}: kind must be one of {kinds}")
    if not documents:
        raise click.ClickException("there is no policy in " + ", ".join(map(str, places)))
    if output == "resources":
        click.echo("---\n".join(writer.to_yaml(each.value) for each in documents), nl=False)
        return
    texts: dict[str, str] = {}
    for file, data in contents.items():
        # A ConfigMap has no folders, and allows few characters in a key.
        key = re.sub(r"[^\w.-]", "_", str(file.relative_to(files[file].parent)), flags=re.ASCII).lstrip("._")
        if key in texts:
            raise click.ClickException(f"two files would both be named {key} in the ConfigMap; rename {file}")
        texts[key] = data.decode(json.detect_encoding(data))
    click.echo(writer.to_yaml({"policies": {"files": texts}}), nl=False)
