"""Which Ray a cluster runs, and which autoscaler."""

import functools
import re
from typing import Final

from webhook.documents import paths
from webhook.documents.paths import EMPTY, Json, Path
from webhook.workloads import clusters

Version = tuple[int, int, int]

V2_VARIABLE: Final[Path] = (*clusters.RAY_CONTAINER, "env", paths.named("RAY_enable_autoscaler_v2"))

_NUMBER = r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?"
_STATED = re.compile(_NUMBER, re.ASCII)
_OFFICIAL_IMAGE = re.compile(
    rf"(?:^|/)(?:rayproject/[\w.-]{{1,64}}|anyscale/ray(?:-[\w.-]{{1,64}})?):{_NUMBER}", re.ASCII
)
_IMAGE: Final[Path] = (*clusters.RAY_CONTAINER, "image")
_LONGEST: Final = 512


def ray_version(
    spec: Json | None, head: Json | None = None, earlier_head: Json | None = None
) -> Version | None:
    """Return the version in the tag of the first official image, else `rayVersion`, which may be stale."""
    return (
        tagged(paths.get(head, _IMAGE))
        or tagged(paths.get(earlier_head, _IMAGE))
        or stated((spec or EMPTY).get("rayVersion"))
    )


def tagged(image: str | None) -> Version | None:
    """Read the tag of an official image, mirrored or not. Other images' tags say nothing."""
    return _version(image[:_LONGEST]) if image else None


def stated(text: str | None) -> Version | None:
    """Read a `rayVersion`."""
    return _numbers(_STATED.match(text or ""))


@functools.lru_cache(maxsize=256)
def _version(image: str) -> Version | None:
    return _numbers(_OFFICIAL_IMAGE.search(image))


def _numbers(match: re.Match[str] | None) -> Version | None:
    return None if match is None else (int(match[1]), int(match[2]), int(match[3] or 0))


def show(version: Version) -> str:
    major, minor, patch = version
    return f"{major}.{minor}.{patch}"


def turns_v2_on(variable: Json | None) -> bool:
    """Whether the head's RAY_enable_autoscaler_v2 entry is on, as KubeRay reads it."""
    return variable is not None and variable.get("value") in ("1", "true")


def runs_v1(cluster: Json, head: Json | None, version: Version | None) -> bool:
    """Whether an autoscaling cluster is known to run autoscaler v1."""
    chosen = paths.get(cluster, (*clusters.AUTOSCALER, "version"))
    if chosen:
        return bool(chosen == "v1")
    variable = paths.get(head, V2_VARIABLE)
    if variable is not None:
        return "valueFrom" not in variable and not turns_v2_on(variable)
    return version is not None and version < (2, 48, 0)
