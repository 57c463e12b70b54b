"""The API server as plain dictionaries, addressed by path.

The `kubernetes` package supplies configuration, credentials and transport; its models are bypassed.
"""

from __future__ import annotations

import contextlib
import os
import time
import urllib.parse
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import aiohttp
import msgspec
import yaml
from kubernetes.aio.client import rest
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import incluster_config, kube_config
from kubernetes.aio.config.config_exception import ConfigException

from webhook.documents.paths import Json

T = TypeVar("T")

MANAGER = "raypolicy"  # The API server takes the field manager's name from the user agent.
TIMEOUT = 30.0
CREDENTIALS_MAX_AGE = 60.0
WATCH_SECONDS = 300

JSON = "application/json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

_CONFIG_ERRORS = (ConfigException, OSError, ValueError, TypeError, AttributeError, yaml.YAMLError)


class ApiError(Exception):
    """A call that failed. `status` is the HTTP status, or 0 if the API server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Page(msgspec.Struct):
    """Part of a list. Items stay encoded, so that a reader holds one decoded object at a time."""

    metadata: dict[str, Any]
    items: list[msgspec.Raw] | None = None

    def objects(self) -> Iterator[Json]:
        return (msgspec.json.decode(item) for item in self.items or ())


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

    def __init__(
        self, configuration: Configuration, namespace: str, authenticate: Callable[[], Awaitable[None]]
    ) -> None:
        self.namespace = namespace
        self.host: str = configuration.host
        # The library's 2 MiB buffer would let every watch run megabytes ahead of its reader.
        configuration.client_session_kwargs = {"read_bufsize": 2**16}
        self._configuration = configuration
        self._transport = rest.RESTClientObject(configuration)
        self._authenticate = authenticate
        self._authenticated_at = time.monotonic()

    @classmethod
    async def from_kubeconfig(cls, file: str | Path | None = None, context: str | None = None) -> Self:
        """Connect as kubectl would; with no file, by `$KUBECONFIG` or `~/.kube/config`."""
        configuration = Configuration()
        with _configuring("the kubeconfig"):
            loader = await kube_config.load_kube_config(
                str(file) if file else None, context, configuration, persist_config=False
            )
            namespace = loader.current_context["context"].get("namespace") or "default"
            return cls(configuration, namespace, lambda: loader.load_and_set(configuration))

    @classmethod
    async def in_cluster(cls) -> Self:
        """Connect as the pod's service account."""
        configuration = Configuration()

        async def authenticate() -> None:
            incluster_config.load_incluster_config(configuration, try_refresh_token=False)

        with _configuring("the service account"):
            await authenticate()
            namespace = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text()
            return cls(configuration, namespace.strip(), authenticate)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    async def read(self, path: str, *, query: Mapping[str, str] | None = None, accept: str = JSON) -> bytes:
        """The undecoded answer to a GET, for callers that want only a part of something large."""
        async with self._request("GET", path, query=query, accept=accept) as response:
            return await response.read()

    async def get(self, path: str, *, query: Mapping[str, str] | None = None, accept: str = JSON) -> Json:
        return _decode(await self.read(path, query=query, accept=accept))

    async def find(self, path: str) -> Json | None:
        """Like `get`, but None for what does not exist."""
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(self, path: str, *, selector: str = "", limit: int = 100) -> AsyncIterator[Page]:
        """A consistent list, `limit` objects at a time. `selector` is a label selector."""
        query = {"labelSelector": selector, "limit": str(limit)}
        while True:
            page = _decode_as(Page, await self.read(path, query=query))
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
        self, path: str, version: str, *, selector: str = ""
    ) -> AsyncIterator[AsyncIterator[tuple[str, Json]]]:
        """Open a watch, giving (type, object) for each change after `version` until the server ends it."""
        query = {
            "watch": "true",
            "resourceVersion": version,
            "labelSelector": selector,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        # Bookmarks come every minute, so a longer silence means that the connection is dead.
        timeout = aiohttp.ClientTimeout(total=WATCH_SECONDS + TIMEOUT, connect=TIMEOUT, sock_read=90)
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
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": MANAGER}

        async def send(*, max_age: float) -> aiohttp.ClientResponse:
            sent = await self._transport.request(
                method, url, headers | await self._credentials(max_age), body, _request_timeout=timeout
            )
            response: aiohttp.ClientResponse = sent.response
            return response

        try:
            response = await send(max_age=CREDENTIALS_MAX_AGE)
            if response.status == 401:  # The token may have been rotated since we last read it.
                response.release()
                response = await send(max_age=0)
            async with response:
                if response.status >= 400:
                    raise ApiError(response.status, _reason(response, await response.read()))
                yield response
        except (aiohttp.ClientError, OSError) as error:
            reason = str(error) or "timed out"
            raise ApiError(0, f"no answer from the API server at {self.host}: {reason}") from error

    async def _credentials(self, max_age: float) -> dict[str, str]:
        if time.monotonic() - self._authenticated_at >= max_age:
            self._authenticated_at = time.monotonic()
            with _configuring("the credentials"):
                await self._authenticate()
        token = await self._configuration.get_api_key_with_prefix("BearerToken")
        return {"Authorization": token.strip()} if token else {}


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


def _decode_as(shape: type[T], data: bytes) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.DecodeError as error:
        raise ApiError(0, f"the API server's answer cannot be read: {error}") from error


def _reason(response: aiohttp.ClientResponse, data: bytes) -> str:
    try:
        return str(_decode(data)["message"])
    except (ApiError, KeyError):
        return f"{response.status} {response.reason} for {response.url.path}"
