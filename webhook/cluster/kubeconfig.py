"""Finds, merges and checks kubeconfig files by kubectl's rules.

The `kubernetes` package has a loader, but it would connect differently from kubectl: it takes the last
file's current context instead of the first's, ignores `as`, and goes on as anonymous if a plugin fails.
"""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field, structs

from webhook.documents import reader

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class ConfigError(Exception):
    """A kubeconfig or a credential that cannot be used."""


class Extension(Struct, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(Struct, frozen=True, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()

    def authority(self) -> bytes:
        """Return the CA bundle as PEM. It is empty where the system's CAs are to be used."""
        return _content(self.certificate_authority, self.certificate_authority_data)

    def plugin_config(self) -> Any:
        return next((each.extension for each in self.extensions if each.name == _EXEC_EXTENSION), None)


class Variable(Struct, frozen=True):
    name: str
    value: str = ""


class ExecPlugin(Struct, frozen=True, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class User(Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecPlugin | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}

    def key_pair(self) -> bytes:
        """Return the client certificate followed by its key, as PEM, or nothing if there is none."""
        certificate = _content(self.client_certificate, self.client_certificate_data)
        key = _content(self.client_key, self.client_key_data)
        if certificate and not key:
            raise ConfigError("client-certificate needs client-key")
        return certificate and certificate + b"\n" + key


class _Context(Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


@dataclass(frozen=True, repr=False)
class Settings:
    """Where to connect, and as whom. All paths in it are absolute."""

    cluster: Cluster
    user: User
    namespace: str
    user_source: tuple[Path, str] | None = None
    """The file that defines the user, and the user's name there."""

    def impersonating(self, user: str | None, groups: Sequence[str]) -> Settings:
        """Apply `--as` and `--as-group`, each of which replaces the kubeconfig's own value."""
        changed = structs.replace(
            self.user, as_user=user or self.user.as_user, as_groups=tuple(groups) or self.user.as_groups
        )
        if not changed.as_user and (changed.as_groups or changed.as_uid or changed.as_user_extra):
            raise ConfigError("impersonating a group, a uid or extra fields needs a user too; add --as")
        return Settings(self.cluster, changed, self.namespace, self.user_source)


def files(explicit: str | Path | None) -> list[Path]:
    """Return the files to read: the given one, or those in $KUBECONFIG that exist, or ~/.kube/config."""
    if explicit:
        return [Path(explicit).absolute()]
    names = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    return [Path(name).absolute() for name in names.split(os.pathsep) if name and os.path.exists(name)]


def load(sources: Sequence[Path], context_name: str | None) -> Settings:
    """Merge the files and resolve one context. The first file to define a name wins."""
    if not sources:
        raise ConfigError("there is none; set $KUBECONFIG or give --kubeconfig")
    entries: dict[tuple[str, str], tuple[Path, Any]] = {}
    for file in sources:
        config = _read(file)
        context_name = context_name or config.current_context
        for kind in ("cluster", "user", "context"):
            for entry in getattr(config, f"{kind}s"):
                entries.setdefault((kind, str(entry.get("name", ""))), (file, entry.get(kind, {})))
    if not context_name:
        raise ConfigError("it has no current-context; give --context")
    if ("context", context_name) not in entries:
        raise ConfigError(f"it has no context {context_name}")
    context = _convert(*entries["context", context_name], _Context)
    if ("cluster", context.cluster) not in entries:
        raise ConfigError(f"it has no cluster {context.cluster}, which context {context_name} names")
    cluster, namespace = _cluster(*entries["cluster", context.cluster]), context.namespace or "default"
    if not context.user:
        return Settings(cluster, User(), namespace)
    if ("user", context.user) not in entries:
        raise ConfigError(f"it has no user {context.user}, which context {context_name} names")
    file, entry = entries["user", context.user]
    return Settings(cluster, _user(file, entry), namespace, (file, context.user))


class _Config(Struct, frozen=True, rename="kebab"):
    """Entries are checked only when they are used, so that a broken one does not stop the others."""

    current_context: str = ""
    clusters: tuple[dict[str, Any], ...] = ()
    users: tuple[dict[str, Any], ...] = ()
    contexts: tuple[dict[str, Any], ...] = ()


def _read(file: Path) -> _Config:
    try:
        documents = reader.read(file.read_bytes(), str(file))
    except reader.ReadError as error:
        raise ConfigError(str(error)) from None
    return _convert(file, _without_nulls(documents[0].value) if documents else {}, _Config)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def _convert[Entry: Struct](file: Path, value: Any, shape: type[Entry]) -> Entry:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{file}: {error}") from None


def _cluster(file: Path, entry: Any) -> Cluster:
    cluster = _convert(file, entry, Cluster)
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    if not cluster.server:
        raise ConfigError(f"{file}: the cluster has no server")
    if has_authority and cluster.insecure_skip_tls_verify:
        raise ConfigError(f"{file}: give certificate-authority or insecure-skip-tls-verify, not both")
    server = cluster.server.rstrip("/")
    if "://" not in server:
        server = f"http://{server}"
    return structs.replace(
        cluster, server=server, certificate_authority=_beside(file, cluster.certificate_authority)
    )


def _user(file: Path, entry: Any) -> User:
    user = _convert(file, entry, User)
    if user.token and (user.username or user.password):
        raise ConfigError(f"{file}: give a token or a username and password, not both")
    plugin = user.exec
    # A command without a slash is looked up in $PATH.
    if plugin and os.sep in plugin.command:
        plugin = structs.replace(plugin, command=_beside(file, plugin.command))
    return structs.replace(
        user,
        token_file=_beside(file, user.token_file),
        client_certificate=_beside(file, user.client_certificate),
        client_key=_beside(file, user.client_key),
        exec=plugin,
    )


def _beside(file: Path, path: str) -> str:
    """Resolve a path against the directory of the kubeconfig that names it."""
    return path and os.path.normpath(file.parent / path)


def _content(file: str, data: str) -> bytes:
    if file and data:
        raise ConfigError(f"give the file {file} or its -data field, not both")
    return Path(file).read_bytes() if file else base64.b64decode(data)
