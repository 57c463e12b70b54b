"""`raypolicy serve`: its flags, and the wiring of the server to a cluster."""

import asyncio
import contextlib
import os
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import uvloop

from webhook.engine import KUEUE_USER, Environment
from webhook.pki import keypairs
from webhook.policy import loader
from webhook.schedulers import registry
from webhook.server import cluster_access, lifecycle, logs, reloader, tls
from webhook.tools import inputs

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PORT = click.IntRange(0, 65535)


def _flag[Command: Callable[..., Any]](name: str, help: str, **settings: Any) -> Callable[[Command], Command]:
    variable = "RAYPOLICY_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(name, help=help, envvar=variable, show_envvar=True, show_default=True, **settings)


@dataclass(frozen=True)
class _Flags:
    policies: Path
    host: str
    port: int
    metrics_port: int
    cert_dir: Path | None
    cert_secret: str | None
    webhook_configuration: str
    service: str
    client_ca: Path | None
    kubeconfig: Path | None
    namespaces: Path | None
    operator_scheduler: str | None
    kueue_user: str
    reports: bool
    log_level: str
    drain_seconds: float


@click.command()
@_flag(
    "--policies",
    "The policy directory. Changes take effect within 2 s.",
    required=True,
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
)
@_flag("--host", "The address of both ports.", default="127.0.0.1")
@_flag("--port", "The TLS port, for /mutate.", default=8443, type=_PORT, metavar="PORT")
@_flag("--metrics-port", "For /healthz, /readyz and /metrics.", default=8080, type=_PORT, metavar="PORT")
@_flag(
    "--cert-dir",
    "Holds tls.crt, tls.key and ca.crt. If it is empty they are made, for loopback.",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
)
@_flag("--cert-secret", "Issue, renew and share the certificate through this Secret.", metavar="NAME")
@_flag(
    "--webhook-configuration",
    "The registration to keep in step with the policies, and to inject the CA into.",
    default="00-raypolicy",
    metavar="NAME",
)
@_flag("--service", "The Service that --cert-secret issues for.", default="raypolicy", metavar="NAME")
@_flag("--client-ca", "Accept only clients with a certificate from this CA.", type=_FILE)
@_flag("--kubeconfig", "Talk to this cluster. Not needed inside one.", type=_FILE)
@_flag("--namespaces", "Namespace manifests, for use without a cluster.", type=_FILE)
@_flag(
    "--operator-scheduler",
    "KubeRay runs with this --batch-scheduler, so write only its input labels.",
    type=click.Choice(registry.OPERATOR_NAMES),
)
@_flag("--kueue-user", "The user whose updates are left alone.", default=KUEUE_USER, metavar="NAME")
@_flag("--reports/--no-reports", "Audit stored objects for Reports, metrics and status.", default=True)
@_flag(
    "--log-level",
    "At debug, every review is logged.",
    default="info",
    type=click.Choice(("debug", "info", "warning", "error"), case_sensitive=False),
)
@_flag(
    "--drain-seconds",
    "How long to keep answering after SIGTERM.",
    default=5.0,
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
)
def serve(**given: Any) -> None:
    """Run the admission webhook.

    It talks to a cluster only inside one or when given --kubeconfig.

    \b
    Examples:
      raypolicy serve --policies policies
      raypolicy serve --policies policies --cert-dir /tmp/certs --kubeconfig admin.conf
    """
    flags = _Flags(**given)
    if flags.cert_dir and flags.cert_secret:
        raise click.UsageError("give --cert-dir or --cert-secret, not both")
    if flags.kubeconfig and flags.namespaces:
        raise click.UsageError("--namespaces is for use without a cluster; leave it or --kubeconfig out")
    logs.configure(flags.log_level)
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run(_run(flags))


async def _run(flags: _Flags) -> None:
    environment = Environment(operator_scheduler=flags.operator_scheduler, kueue_user=flags.kueue_user)
    settings = lifecycle.Settings(
        flags.host, flags.port, flags.metrics_port, flags.drain_seconds, environment
    )
    async with contextlib.AsyncExitStack() as stack:
        access = await _access(flags, stack)
        policies = reloader.PolicyReloader(flags.policies, access.policies)
        # Only a cluster keeps last good versions from one start to the next.
        if isinstance(access, cluster_access.NoCluster) and policies.files.problems:
            raise loader.InvalidPolicies(policies.files.problems)
        directory = flags.cert_dir
        if not directory and not flags.cert_secret:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="raypolicy-")))
        try:
            certificate = tls.ServingCertificate(directory, flags.client_ca)
        except keypairs.CertificateError as error:
            raise click.ClickException(f"cannot serve TLS: {error}") from None
        await lifecycle.Server(settings, policies, certificate, access).run()


async def _access(flags: _Flags, stack: contextlib.AsyncExitStack) -> cluster_access.ClusterAccess:
    if _has_cluster(flags):
        return await _replica(flags, stack)
    if flags.cert_secret:
        raise click.UsageError("--cert-secret needs a cluster: run inside one, or give --kubeconfig")
    return cluster_access.NoCluster(inputs.namespaces(flags.namespaces))


def _has_cluster(flags: _Flags) -> bool:
    if flags.kubeconfig:
        return True
    if flags.namespaces or not os.environ.get("KUBERNETES_SERVICE_HOST"):
        return False
    # The client library is a fifth of the process, so it is loaded only where there may be a cluster.
    from webhook.cluster import client

    # In a pod with no token, serving loopback is a developer's trial, and needs no cluster. Serving any
    # other address is a broken install, which fails when it connects.
    return client.inside_cluster() or flags.host not in tls.LOOPBACK


async def _replica(flags: _Flags, stack: contextlib.AsyncExitStack) -> cluster_access.ClusterAccess:
    from webhook.cluster import certificates, client, replica

    try:
        if flags.kubeconfig:
            connection = await client.Client.from_kubeconfig(flags.kubeconfig)
        else:
            connection = await client.Client.in_cluster()
    except client.ApiError as error:
        raise click.ClickException(str(error)) from None
    stack.push_async_callback(connection.close)
    configuration, shared = flags.webhook_configuration, None
    if flags.cert_secret:
        shared = certificates.ResourceNames(flags.cert_secret, flags.service, configuration)
    pod, uid = os.environ.get("POD_NAME") or socket.gethostname(), os.environ.get("POD_UID")
    return replica.Replica(connection, pod, uid, configuration, shared, reports=flags.reports)
