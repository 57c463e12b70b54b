"""Ray's token authentication, and the variables through which KubeRay sets it up."""

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import clusters

MODE = "RAY_AUTH_MODE"
TOKEN = "RAY_AUTH_TOKEN"
OPTIONS: Path = ("spec", "authOptions")

SUPPORTED_FROM = (2, 52)
ON_BY_DEFAULT_FROM = (2, 61)
"""From this release on, a head exits at start unless it has a token or RAY_AUTH_MODE is `disabled`."""

_OTHER_SOURCES = ("RAY_AUTH_TOKEN_PATH", "RAY_ENABLE_K8S_TOKEN_AUTH")
_LONGEST_SECRET_NAME = 50


def variable(container: Json | None, name: str) -> Json | None:
    """Return a container's entry for a variable."""
    entry: Json | None = paths.get(container, ("env", paths.named(name)))
    return entry


def stated_mode(container: Json | None) -> str | None:
    """Return a container's own RAY_AUTH_MODE, which KubeRay leaves as it is. None if it is not plain."""
    entry = variable(container, MODE)
    return None if entry is None or entry.get("valueFrom") else (entry.get("value") or "").lower()


def may_have_token(container: Json | None) -> bool:
    """Whether a container could get a token by its own variables or mounts."""
    own = container or EMPTY
    mounts = (mount.get("mountPath") or "" for mount in own.get("volumeMounts") or ())
    return (
        bool(own.get("envFrom"))
        or any(variable(container, name) for name in (TOKEN, *_OTHER_SOURCES))
        or any("/.ray" in path for path in mounts)
    )


def secret_name(cluster_name: str) -> str:
    """Return the name of the Secret that KubeRay makes for a cluster's token: the end of its name."""
    name = cluster_name[-_LONGEST_SECRET_NAME:]
    return name if name[:1].isalpha() else f"r{name[1:]}"


def variables(secret: str) -> list[Json]:
    """Return the entries that KubeRay gives a container that needs the token in a Secret."""
    reference = {"secretKeyRef": {"name": secret, "key": "auth_token"}}
    return [{"name": MODE, "value": "token"}, {"name": TOKEN, "valueFrom": reference}]


def source(spec: Json, group: Json) -> object:
    """Return a value that is equal for two groups if their pods use the same token, or both use none."""
    options, ray = spec.get("authOptions") or EMPTY, paths.get(group, clusters.RAY_CONTAINER)
    is_managed = options.get("mode") == "token"
    if (stated_mode(ray) or ("token" if is_managed else "disabled")) != "token":
        return None
    if own := variable(ray, TOKEN):
        return own
    return [bool(options.get("enableK8sTokenAuth")), options.get("secretName") or ""] if is_managed else "own"
