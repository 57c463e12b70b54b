"""The API server as plain dictionaries, addressed by path.

The `kubernetes` package supplies the transport and the in-cluster configuration. Its typed models are not
used, since they drop fields that they do not know.
"""

import asyncio
import contextlib
import dataclasses
import os
import re
import ssl
import tempfile
import time
import urllib.parse
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import aiohttp
import msgspec
from kubernetes.aio.client import rest
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import incluster_config
from kubernetes.aio.config.config_exception import ConfigException
from multidict import CIMultiDict

from webhook.cluster import credentials, kubeconfig, proxies
from webhook.documents.paths import Json

MANAGER = "raypolicy"  # The API server takes the field manager's name from the user agent.
TIMEOUT = 30.0
WATCH_SECONDS = 80
"""The API server ends each watch after this. It sends no bookmarks for a resource that nobody writes."""

JSON = "application/json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

_CONFIG_ERRORS = (kubeconfig.ConfigError, ConfigException, OSError, ValueError, aiohttp.ClientError)
_DENIAL = re.compile(r'admission webhook "[^"]*\.raypolicy\.io" denied the request: (.*)', re.DOTALL)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class ApiError(Exception):
    """A call that failed. `status` is the HTTP status, or 0 if the API server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def denial(self) -> str | None:
        """The reason, if it was one of raypolicy's own hooks that denied the request."""
        found = _DENIAL.search(str(self))
        return found[1] if found else None


class Page(msgspec.Struct, rename="camel"):
    """Part of a list. Items stay encoded, so that a reader holds one decoded object at a time."""

    api_version: str
    kind: str
    metadata: dict[str, Any]
    items: list[msgspec.Raw] | None = None

    def objects(self) -> Iterator[Json]:
        """Decode the items. Those of a built-in kind come without `apiVersion` and `kind`, and get them."""
        type_meta = {"apiVersion": self.api_version, "kind": self.kind.removesuffix("List")}
        return (type_meta | msgspec.json.decode(item) for item in self.items or ())


@dataclasses.dataclass(frozen=True)
class Written:
    """The object as the API server stored it, or would in a dry run, and the warnings that came with it."""

    object: Json
    warnings: tuple[str, ...]


def path(api: str, namespace: str | None = None, name: str | None = None) -> str:
    """The path of a collection or an object; `api` is "group/version/plural", or "v1/plural"."""
    version, _, plural = api.rpartition("/")
    parts = ["/apis" if "/" in version else "/api", version]
    if namespace is not None:
        parts += ["namespaces", _segment(namespace)]
    parts.append(plural)
    if name is not None:
        parts.append(_segment(name))
    return "/".join(parts)


def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise ApiError(404, f"{name!r} is not the name of an object")
    return urllib.parse.quote(name, safe="")


def inside_cluster() -> bool:
    """Whether this process runs in a pod that was given a service account token."""
    return bool(os.environ.get(incluster_config.SERVICE_HOST_ENV_NAME)) and os.path.exists(
        incluster_config.SERVICE_TOKEN_FILENAME
    )


class Client:
    """One connection pool to one API server. Every failure is an `ApiError`."""

    def __init__(self, settings: kubeconfig.Settings) -> None:
        self.namespace = settings.namespace
        self.host = settings.cluster.server
        self._settings = settings
        self._credentials = credentials.Credentials(expires=0)
        self._authenticating = asyncio.Lock()
        # A renewed client certificate needs a new pool. Older pools stay open for the watches on them.
        self._transports: dict[bytes, rest.RESTClientObject] = {}

    @classmethod
    async def from_kubeconfig(
        cls,
        file: str | Path | None = None,
        context: str | None = None,
        *,
        as_user: str | None = None,
        as_groups: Sequence[str] = (),
    ) -> Self:
        """Connect as kubectl would: by the file, `$KUBECONFIG`, `~/.kube/config` or the pod's own account."""
        with _configuring("the kubeconfig"):
            files = kubeconfig.files(file)
            in_pod = not files and not context and inside_cluster()
            settings = _service_account() if in_pod else kubeconfig.load(files, context)
            connection = cls(settings.impersonating(as_user, as_groups))
        await connection._authenticate()
        return connection

    @classmethod
    async def in_cluster(cls) -> Self:
        """Connect as the pod's service account."""
        with _configuring("the service account"):
            connection = cls(_service_account())
        await connection._authenticate()
        return connection

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    async def read(self, path: str, *, query: Mapping[str, str] | None = None, accept: str = JSON) -> bytes:
        """The undecoded answer to a GET, for callers that want only a part of something large."""
        async with self._request("GET", path, query=query, accept=accept) as response:
            return await response.read()

    async def get(self, path: str, *, query: Mapping[str, str] | None = None, accept: str = JSON) -> Json:
        return _decode(await self.read(path, query=query, accept=accept))

    async def find(self, path: str, *, accept: str = JSON) -> Json | None:
        """Like `get`, but None for what does not exist."""
        try:
            return await self.get(path, accept=accept)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self, path: str, *, selector: str = "", fields: str = "", limit: int = 100, accept: str = JSON
    ) -> AsyncIterator[Page]:
        """A consistent list, `limit` objects at a time. `selector` goes by label, `fields` by field."""
        query = {"labelSelector": selector, "fieldSelector": fields, "limit": str(limit)}
        while True:
            page = _decode_as(Page, await self.read(path, query=query, accept=accept))
            yield page
            if not page.metadata.get("continue"):
                return
            query["continue"] = page.metadata["continue"]

    async def list(self, path: str, *, selector: str = "", limit: int = 100) -> AsyncIterator[Json]:
        """Each object of a collection, fetched in pages."""
        async for page in self.pages(path, selector=selector, limit=limit):
            for item in page.objects():
                yield item

    @contextlib.asynccontextmanager
    async def watch(
        self, path: str, version: str, *, selector: str = "", fields: str = ""
    ) -> AsyncIterator[AsyncIterator[tuple[str, Json]]]:
        """Open a watch, giving (type, object) for each change after `version` until the server ends it."""
        query = {
            "watch": "true",
            "resourceVersion": version,
            "labelSelector": selector,
            "fieldSelector": fields,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        timeout = aiohttp.ClientTimeout(total=WATCH_SECONDS + TIMEOUT, connect=TIMEOUT)
        async with self._request("GET", path, query=query, timeout=timeout) as response:
            yield _events(response.content)

    async def create(self, path: str, body: Json) -> Json:
        return await self._write("POST", path, body)

    async def replace(self, path: str, body: Json) -> Json:
        return await self._write("PUT", path, body)

    async def patch(self, path: str, body: Json, *, kind: str = "merge") -> Json:
        """`kind` is "merge" or "strategic-merge"."""
        return await self._write("PATCH", path, body, f"application/{kind}-patch+json")

    async def delete(self, path: str, *, uid: str | None = None) -> None:
        """With `uid`, only that very object is deleted, and not a later one of the same name."""
        await self._write("DELETE", path, {"preconditions": {"uid": uid}} if uid else {})

    async def submit(self, method: str, path: str, body: Json, *, dry_run: bool = False) -> Written:
        """Send a POST, a PUT or a merge PATCH, for callers that want a dry run or admission's warnings."""
        async with self._request(
            method,
            path,
            query={"dryRun": "All"} if dry_run else None,
            body=body,
            content_type="application/merge-patch+json" if method == "PATCH" else JSON,
        ) as response:
            quoted = _WARNING.findall(", ".join(response.headers.getall("Warning", ())))
            warnings = tuple(re.sub(r"\\(.)", r"\1", text) for text in quoted)
            return Written(_decode(await response.read()), warnings)

    async def _write(self, method: str, path: str, body: Json, content_type: str = JSON) -> Json:
        async with self._request(method, path, body=body, content_type=content_type) as response:
            return _decode(await response.read())

    @contextlib.asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        accept: str = JSON,
        content_type: str = JSON,
        timeout: aiohttp.ClientTimeout = aiohttp.ClientTimeout(total=TIMEOUT),  # noqa: B008 (immutable)
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self.host + path + (f"?{urllib.parse.urlencode(query)}" if query else "")
        headers = CIMultiDict({"Accept": accept, "Content-Type": content_type, "User-Agent": MANAGER})
        headers.extend(credentials.impersonation(self._settings.user))

        async def send(used: credentials.Credentials) -> aiohttp.ClientResponse:
            if used.authorization:
                headers["Authorization"] = used.authorization
            sent = await self._transports[used.key_pair].request(
                method, url, headers, body, _request_timeout=timeout
            )
            response: aiohttp.ClientResponse = sent.response
            return response

        try:
            response = await send(first := await self._authenticate())
            if response.status == 401:  # The token may have been rotated since we last read it.
                response.release()
                response = await send(await self._authenticate(refused=first))
            async with response:
                if response.status >= 400:
                    raise ApiError(response.status, _reason(response, await response.read()))
                yield response
        except (aiohttp.ClientError, OSError) as error:
            reason = str(error) or "timed out"
            raise ApiError(0, f"no answer from the API server at {self.host}: {reason}") from error

    async def _authenticate(self, refused: credentials.Credentials | None = None) -> credentials.Credentials:
        """Return the credentials, fetching them again if they have expired or were just refused."""
        async with self._authenticating:
            if self._credentials is refused or time.time() >= self._credentials.expires:
                with _configuring("the credentials"):
                    fresh = await credentials.fetch(self._settings)
                    if fresh.key_pair not in self._transports:
                        self._transports[fresh.key_pair] = _transport(self._settings.cluster, fresh.key_pair)
                self._credentials = fresh
            return self._credentials


def _service_account() -> kubeconfig.Settings:
    found = Configuration()
    incluster_config.load_incluster_config(found, try_refresh_token=False)
    token = Path(incluster_config.SERVICE_TOKEN_FILENAME)
    return kubeconfig.Settings(
        kubeconfig.Cluster(server=found.host, certificate_authority=str(found.ssl_ca_cert)),
        kubeconfig.User(token_file=str(token)),
        token.with_name("namespace").read_text().strip(),
    )


def _transport(cluster: kubeconfig.Cluster, key_pair: bytes) -> rest.RESTClientObject:
    proxy = cluster.proxy_url or proxies.from_environment(cluster.server, os.environ)
    if proxy and not proxy.startswith(("http://", "https://")):
        raise kubeconfig.ConfigError(
            "only HTTP and HTTPS proxies work; for SOCKS, connect through kubectl proxy"
        )
    configuration = Configuration()
    configuration.proxy = proxy or None
    configuration.ca_cert_data = cluster.authority().decode("ascii", "ignore") or None
    configuration.verify_ssl = not cluster.insecure_skip_tls_verify
    configuration.tls_server_name = cluster.tls_server_name or None
    # Go accepts the CAs of older clusters, which lack extensions that strict checking demands.
    configuration.disable_strict_ssl_verification = True
    configuration.client_session_kwargs = {
        # The library's 2 MiB buffer would let every watch run megabytes ahead of its reader.
        "read_bufsize": 2**16,
        # Otherwise aiohttp would choose a proxy by its own rules, and add passwords from ~/.netrc.
        "trust_env": False,
    }
    transport = rest.RESTClientObject(configuration)
    # Go trusts any certificate in the bundle, and not only a self-signed root.
    transport.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if key_pair:
        # The ssl module loads keys only from files. This one is readable only by us.
        with tempfile.NamedTemporaryFile() as file:
            file.write(key_pair)
            file.flush()
            transport.ssl_context.load_cert_chain(file.name)
    return transport


@contextlib.contextmanager
def _configuring(what: str) -> Iterator[None]:
    try:
        yield
    except _CONFIG_ERRORS as error:
        raise ApiError(0, f"cannot use {what}: {error}") from error


async def _events(stream: aiohttp.StreamReader) -> AsyncIterator[tuple[str, Json]]:
    while line := await stream.readline(max_line_length=2**24):
        event = _decode(line)
        if event["type"] == "ERROR":
            raise ApiError(event["object"].get("code", 500), event["object"].get("message", "watch failed"))
        yield event["type"], event["object"]


def _decode(data: bytes) -> Json:
    return _decode_as(dict, data)


def _decode_as[T](shape: type[T], data: bytes) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.DecodeError as error:
        raise ApiError(0, f"the API server's answer cannot be read: {error}") from error


def _reason(response: aiohttp.ClientResponse, data: bytes) -> str:
    try:
        return str(_decode(data)["message"])
    except ApiError, KeyError:
        return f"{response.status} {response.reason} for {response.url.path}"
