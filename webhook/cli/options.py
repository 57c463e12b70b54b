"""The flags that several commands share, spelt as kubectl spells them."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from webhook.cli import terminal
from webhook.documents import names, reader, timestamps
from webhook.documents.reader import Document
from webhook.schedulers import registry
from webhook.tools import inputs

PLACE = click.Path(exists=True, path_type=Path)
MANIFESTS = click.Path(exists=True, allow_dash=True)


def combine[Command: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _namespace_name(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is not None and not names.DNS_LABEL.fits(name):
        raise click.BadParameter(f"must be {names.DNS_LABEL.description}")
    return name


def _time(context: click.Context, option: click.Parameter, text: str | None) -> float:
    seconds = time.time() if text is None else timestamps.parse(text)
    if seconds is None:
        raise click.BadParameter(f"must be {timestamps.DESCRIPTION}")
    return seconds


now = click.option("--now", metavar="TIME", callback=_time, help="The time by which exceptions expire.")
crd = click.option(
    "--crd",
    "crds",
    type=PLACE,
    metavar="FILE",
    multiple=True,
    envvar="RAYPOLICY_CRD",
    callback=lambda _context, _option, places: inputs.crds(places),
    help="KubeRay's CRDs, for fields that are newer than raypolicy. May be repeated.",
)
policies = combine(
    click.option(
        "--policies",
        "-p",
        type=PLACE,
        metavar="DIR",
        multiple=True,
        envvar="RAYPOLICY_POLICIES",
        help="Directory or file of policies. May be repeated.",
    ),
    click.option("--live", is_flag=True, help="Use the cluster's own policies, namespaces and CRDs."),
    crd,
)
operator_scheduler = click.option(
    "--operator-scheduler",
    type=click.Choice(registry.OPERATOR_NAMES),
    envvar="RAYPOLICY_OPERATOR_SCHEDULER",
    help="KubeRay's own --batch-scheduler, as given to serve.",
)
assume_apply = click.option("--assume-apply", is_flag=True, help="Treat policies in Audit mode as applied.")
namespace = click.option(
    "--namespace", "-n", metavar="NAME", callback=_namespace_name, help="The namespace to work in."
)
files_options = combine(
    click.option(
        "--namespaces",
        type=MANIFESTS,
        metavar="FILE",
        help="Namespaces, with any LimitRanges, PriorityClasses and RuntimeClasses.",
    ),
    click.option("--filename", "-f", type=MANIFESTS, metavar="FILE", multiple=True, help="The same as FILE."),
    click.option("--recursive", "-R", is_flag=True, help="Read directories of manifests recursively."),
)
files = combine(files_options, click.argument("files", type=MANIFESTS, nargs=-1, metavar="[FILE]..."))
old = click.option(
    "--old", type=MANIFESTS, metavar="FILE", help="The stored objects, which makes it an UPDATE."
)
all_namespaces = click.option("--all-namespaces", "-A", is_flag=True, help="Work in every namespace.")


@dataclass(frozen=True)
class Access:
    """How to reach a cluster."""

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    system_namespace: str | None = None

    @property
    def given(self) -> bool:
        return bool(self.kubeconfig or self.context or self.as_user or self.as_groups)


def access(command: Callable[..., None]) -> Callable[..., None]:
    """Add kubectl's connection flags, which reach the command as one argument, `access`."""

    @click.option(
        "--kubeconfig", type=click.Path(exists=True, dir_okay=False), help="The default is kubectl's."
    )
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option("--as", "as_user", metavar="USER", help="Act as this user.")
    @click.option("--as-group", "as_groups", metavar="GROUP", multiple=True, help="Act in this group too.")
    @click.option(
        "--system-namespace",
        metavar="NAME",
        envvar="RAYPOLICY_SYSTEM_NAMESPACE",
        callback=_namespace_name,
        help="Where raypolicy is installed, if its registration does not tell.",
    )
    @functools.wraps(command)
    def packed(**flags: Any) -> None:
        given = Access(**{each.name: flags.pop(each.name) for each in fields(Access)})
        command(access=given, **flags)

    return packed


def output[Command: Callable[..., Any]](*formats: str) -> Callable[[Command], Command]:
    return click.option("--output", "-o", type=click.Choice(formats), default=formats[0], show_default=True)


def read_once(*places: str | None) -> None:
    if places.count(inputs.STANDARD_INPUT) > 1:
        raise click.UsageError("standard input (-) can be read only once")


def manifests(places: Sequence[str], *, recursive: bool) -> Iterator[Document]:
    """Read the objects that a command was given. An empty List is valid, but empty input is an error."""
    if not places:
        raise click.UsageError("give a file or directory of manifests, or - for standard input")
    documents = inputs.documents(places, recursive=recursive)
    if (first := next(documents, None)) is None:
        raise click.ClickException(f"no objects in {terminal.listed(places)}")
    return (each for document in itertools.chain([first], documents) for each in reader.objects(document))
