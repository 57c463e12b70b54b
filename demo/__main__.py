"""Applies the same manifests in a namespace that has opted in and one that has not, and compares them."""

import difflib
import signal
import sys
from collections.abc import Iterable

import click
import yaml

from testbed import controlplane, processes, programs, webhooks
from testbed.api import Json

CLUSTER = "examples/cluster.yaml"
POLICIES = "demo/policies"
COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def kubectl(plane: controlplane.ControlPlane, command: str) -> None:
    click.echo(f"$ kubectl {command}")
    result = plane.kubectl(*command.split())
    click.echo(result.stderr + result.stdout, nl=False)


def lines_of(stored: Json) -> list[str]:
    """An object as YAML, less the annotations that are bookkeeping."""
    annotations = {
        key: value
        for key, value in stored["metadata"].get("annotations", {}).items()
        if not key.startswith(("kubectl.kubernetes.io/", "raypolicy.io/"))
    }
    metadata = {"metadata": {"annotations": annotations}} if annotations else {}
    return yaml.safe_dump({**metadata, "spec": stored["spec"]}).splitlines()


def show(lines: Iterable[str]) -> None:
    for line in lines:
        click.secho(line, fg=COLOURS.get(line[:1]))


def compare(plane: controlplane.ControlPlane, path: str) -> None:
    plain, patched = (lines_of(plane.api.get(path.format(name))) for name in ("plain", "ml"))
    if plain == patched:
        raise click.ClickException(f"{path.format('ml')} got no policy")
    show(difflib.unified_diff(plain, patched, "in namespace plain", "in namespace ml", n=2, lineterm=""))


def tour(plane: controlplane.ControlPlane) -> None:
    heading("1. One namespace opts in, and the other does not")
    plane.namespace("plain", opted_in=False)
    plane.namespace("ml", labels={"queue": "research"})
    kubectl(plane, "get namespaces plain ml -L raypolicy.io/enabled,queue")

    heading("2. The same RayCluster in both")
    for name in "plain", "ml":
        kubectl(plane, f"apply -n {name} -f {CLUSTER}")
    cluster = "/apis/ray.io/v1/namespaces/{}/rayclusters/train"
    compare(plane, cluster)

    heading("3. The PodGroup that reserves its gang, sized with the autoscaler's sidecar")
    pod_groups = "/apis/scheduling.volcano.sh/v1beta1/namespaces/ml/podgroups"
    show(lines_of(processes.wait_for(lambda: plane.api.get(pod_groups)["items"], "the PodGroup")[0]))

    heading("4. The same plain pod in both")
    for name in "plain", "ml":
        kubectl(plane, f"run -n {name} etl --image=busybox --labels=job-name=nightly")
    compare(plane, "/api/v1/namespaces/{}/pods/etl")

    heading("5. Applying again replaces the list of worker groups, yet erases nothing")
    before = plane.api.get(cluster.format("ml"))
    kubectl(plane, f"apply -n ml -f {CLUSTER}")
    after = plane.api.get(cluster.format("ml"))
    if after["spec"] != before["spec"]:
        raise click.ClickException("the cluster changed")
    click.echo(f"The spec is the same, and its generation is still {after['metadata']['generation']}.")


@click.command(help=__doc__)
def main() -> None:
    # Leave through the `with` blocks below, so that no server outlives the demo.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        programs.install(*programs.CONTROL_PLANE)
    except programs.Missing as error:
        raise click.ClickException(str(error)) from None

    click.echo(f"Starting etcd, kube-apiserver and `raypolicy serve --policies {POLICIES}` on 127.0.0.1")
    with controlplane.ControlPlane() as plane:
        plane.install_crds("kuberay")
        plane.install_crds("volcano")
        with webhooks.Webhook(plane, programs.ROOT / POLICIES) as webhook:
            webhook.register()
            tour(plane)
    click.echo("\nEverything is stopped and removed.")


main()
