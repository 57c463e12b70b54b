"""Plain, synchronous calls to an API server: far quicker than starting kubectl for each."""

import http.client
import json
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Response:
    status: int
    body: Any
    warnings: list[str]


class Refused(Exception):
    """The API server answered with an error."""

    def __init__(self, response: Response) -> None:
        self.status = response.status
        self.message = response.body["message"] if isinstance(response.body, dict) else response.body
        super().__init__(f"{self.status}: {self.message}")


def collection_of(manifest: Json) -> str:
    """The API path to which a manifest is posted. It is namespaced if the manifest names a namespace."""
    version, namespace = manifest["apiVersion"], manifest["metadata"].get("namespace")
    kind = manifest["kind"].lower()
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}es" if kind.endswith("s") else f"{kind}s"
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def path_of(target: Json | str) -> str:
    return target if isinstance(target, str) else f"{collection_of(target)}/{target['metadata']['name']}"


class Api:
    """One user's access. A target is an API path or a manifest. Safe to share between threads."""

    def __init__(self, port: int, ca_file: Path, token: str) -> None:
        self._port = port
        self._token = token
        self._tls = ssl.create_default_context(cafile=ca_file)

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Response:
        """The answer, whatever its status."""
        connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=60)
        try:
            headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            answer = connection.getresponse()
            text = answer.read().decode()
        finally:
            connection.close()
        is_json = answer.headers.get_content_type() == "application/json"
        # A warning reads: 299 - "text"
        warnings = [json.loads(line.split(" ", 2)[2]) for line in answer.headers.get_all("Warning", [])]
        return Response(answer.status, json.loads(text) if is_json else text, warnings)

    def _succeed(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Json:
        response = self.request(method, path, body, content_type)
        if response.status >= 400:
            raise Refused(response)
        result: Json = response.body
        return result

    def get(self, target: Json | str) -> Json:
        return self._succeed("GET", path_of(target))

    def find(self, target: Json | str) -> Json | None:
        try:
            return self.get(target)
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def create(self, manifest: Json, *, dry_run: bool = False) -> Json:
        return self._succeed("POST", collection_of(manifest) + ("?dryRun=All" if dry_run else ""), manifest)

    def replace(self, manifest: Json, *, dry_run: bool = False) -> Json:
        return self._succeed("PUT", path_of(manifest) + ("?dryRun=All" if dry_run else ""), manifest)

    def apply(self, manifest: Json) -> Json:
        """Server-side apply, forcing conflicts."""
        path = f"{path_of(manifest)}?fieldManager=testbed&force=true"
        return self._succeed("PATCH", path, manifest, "application/apply-patch+yaml")

    def patch(self, target: Json | str, patch: Json | list[Json]) -> Json:
        """A list is a JSON Patch; a map is a merge patch."""
        flavour = "json" if isinstance(patch, list) else "merge"
        return self._succeed("PATCH", path_of(target), patch, f"application/{flavour}-patch+json")

    def delete(self, target: Json | str) -> Json:
        return self._succeed("DELETE", path_of(target))
