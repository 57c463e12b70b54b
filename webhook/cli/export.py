"""`raypolicy export`: a live object's manifest, with policy's values written in."""

import click

from webhook.cli import options, sessions, terminal
from webhook.documents import writer
from webhook.tools import exports, fleet, live_objects, targets
from webhook.workloads import clusters, parents


@click.command()
@options.namespace
@click.option(
    "--allow-restart",
    is_flag=True,
    help="Write values into a RayService, though applying that replaces its cluster.",
)
@options.access
@click.argument("names", nargs=-1, required=True, metavar="KIND/NAME...")
def export(
    names: tuple[str, ...], namespace: str | None, allow_restart: bool, access: options.Access
) -> None:
    """Print a live object with policy's values written in.

    Commit the result before opting out or uninstalling. Applying it then replaces no pod.

    \b
    Examples:
      raypolicy export -n ml raycluster/train > train.yaml
      raypolicy export -n ml $(kubectl get rayjobs -n ml -o name)
    """
    wanted = []
    for name in targets.spelt_out(names):
        target = targets.parse(name)
        if target is None or target.kind == "Pod":
            raise click.UsageError(
                f"{name} is not KIND/NAME for one of Ray's kinds, such as raycluster/train"
            )
        wanted.append(target)

    async def read(session: sessions.Session) -> list[exports.Export]:
        found = []
        where = (await fleet.sizing(session.connection, session.namespace)).named(session.namespace)
        for target in wanted:
            stored = await live_objects.get(session.connection, session.namespace, target)
            owner = clusters.owner(stored["metadata"])
            if owner.get("kind") in parents.CLUSTER_SPEC:
                parent = targets.Target(owner["kind"], owner["name"])
                raise click.ClickException(terminal.safe(f"KubeRay made {target} for {parent}; export that"))
            cluster = await live_objects.cluster_of(session.connection, stored)
            found.append(exports.of(stored, cluster, where, allow_restart=allow_restart))
        return found

    results = sessions.run(read, access, namespace)
    for target, result in zip(wanted, results, strict=True):
        for warning in result.warnings:
            terminal.warn(f"{target}: {warning}")
    text = "---\n".join(writer.to_yaml(manifest) for result in results for manifest in result.manifests)
    click.echo(text.encode(), nl=False)
