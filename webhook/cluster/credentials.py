"""Turns a kubeconfig's user into headers and a client certificate, running its plugin if it has one."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import time
import urllib.parse
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
from kubernetes.aio.client.configuration import Configuration

from webhook.cluster.kubeconfig import Cluster, ConfigError, ExecPlugin, Settings, User

REREAD_SECONDS = 60.0
"""How often token and certificate files are read again, since they are rotated in place."""


@dataclass(frozen=True, repr=False)
class Credentials:
    authorization: str = ""
    key_pair: bytes = b""
    """A client certificate followed by its key, as PEM."""
    expires: float = float("inf")
    """When to fetch them again, in seconds since the epoch."""


async def fetch(settings: Settings) -> Credentials:
    """Return the user's credentials. As in kubectl, a plugin runs only if the user has nothing else."""
    user = settings.user
    if not settings.cluster.server.startswith("https://"):
        return Credentials()  # kubectl never sends credentials in the clear.
    key_pair, authorization = user.key_pair(), ""
    if user.token_file or user.token:
        authorization = (
            f"Bearer {Path(user.token_file).read_text().strip() if user.token_file else user.token}"
        )
    elif user.username:
        authorization = "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    elif user.auth_provider and settings.user_source:
        authorization = await _from_auth_provider(*settings.user_source)
    elif user.exec and not key_pair:
        return await _from_plugin(user.exec, settings.cluster)
    return Credentials(authorization, key_pair, time.time() + REREAD_SECONDS)


def impersonation(user: User) -> list[tuple[str, str]]:
    """Return the headers that ask the API server to act as another user."""
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += (("Impersonate-Group", group) for group in user.as_groups)
    for key, values in user.as_user_extra.items():
        headers += ((f"Impersonate-Extra-{urllib.parse.quote(key, safe='')}", value) for value in values)
    return [(name, value) for name, value in headers if value]


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _Status


async def _from_plugin(plugin: ExecPlugin, cluster: Cluster) -> Credentials:
    output = await _run_plugin(plugin, cluster)
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except msgspec.DecodeError as error:
        raise ConfigError(f"the plugin {plugin.command} did not print an ExecCredential: {error}") from None
    status = answer.status
    if answer.api_version != plugin.api_version:
        raise ConfigError(f"the plugin {plugin.command} gave {answer.api_version}, not {plugin.api_version}")
    certificate, key = status.client_certificate_data, status.client_key_data
    if bool(certificate) != bool(key) or not (status.token or certificate):
        raise ConfigError(f"the plugin {plugin.command} gave neither a token nor a certificate with its key")
    return Credentials(
        status.token and f"Bearer {status.token}",
        f"{certificate}\n{key}".encode() if certificate else b"",
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else float("inf"),
    )


async def _run_plugin(plugin: ExecPlugin, cluster: Cluster) -> bytes:
    """Return what a plugin prints. It shares our standard error, where it may ask the user to log in."""
    interactive = plugin.interactive_mode != "Never" and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise ConfigError(f"the plugin {plugin.command} needs a terminal on standard input")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        details = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": base64.b64encode(cluster.authority()).decode(),
            "proxy-url": cluster.proxy_url,
        }
        spec["cluster"] = {key: value for key, value in details.items() if value} | {
            "config": cluster.plugin_config()
        }
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": json.dumps(request)}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except FileNotFoundError:
        raise ConfigError(
            f"the plugin {plugin.command} is not installed. {plugin.install_hint}".strip()
        ) from None
    output, _ = await process.communicate()
    if process.returncode:
        raise ConfigError(f"the plugin {plugin.command} failed with exit code {process.returncode}")
    return output


async def _from_auth_provider(file: Path, name: str) -> str:
    """Let the `kubernetes` package handle the older `auth-provider` entries, such as OIDC.

    A renewed token is written back to the file, as kubectl does, since the old refresh token may be spent.
    """
    from kubernetes.aio.config import kube_config  # It takes 12 MiB, and few users have such an entry.

    merger, configuration = kube_config.KubeConfigMerger(str(file)), Configuration()
    only_the_user = {
        "users": merger.config_files[str(file)]["users"],
        "clusters": [{"name": name, "cluster": {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    loader = kube_config.KubeConfigLoader(
        only_the_user,
        name,
        config_base_path=str(file.parent),
        config_persister=lambda _: merger.save_changes(),
    )
    await loader.load_and_set(configuration)
    if not (authorization := await configuration.get_api_key_with_prefix("BearerToken")):
        raise ConfigError(f"the auth-provider {loader.provider} is not supported; use its exec plugin")
    return str(authorization)
