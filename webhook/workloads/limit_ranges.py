"""A namespace's LimitRanges: the resources that they give a container, and the bounds that they set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from webhook.documents.paths import EMPTY, Json

API = "v1/limitranges"

Quantities = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Bounds:
    """One item of a LimitRange, which holds for each container or for the pod as a whole."""

    per_pod: bool
    least: Quantities
    most: Quantities
    ratio: Quantities


@dataclass(frozen=True, slots=True)
class LimitRange:
    name: str
    defaults: Mapping[str, Quantities]
    """What a container gets, under `limits` and `requests`."""
    bounds: tuple[Bounds, ...]

    @classmethod
    def of(cls, manifest: Json) -> Self:
        """Read a manifest, completing its defaults as the API server does when it stores one."""
        limits: Json = {}
        requests: Json = {}
        bounds = []
        for item in (manifest.get("spec") or EMPTY).get("limits") or ():
            least, most, ratio = (item.get(key) or {} for key in ("min", "max", "maxLimitRequestRatio"))
            if item.get("type") == "Container":
                limits = most | (item.get("default") or {})
                requests = least | limits | (item.get("defaultRequest") or {})
            if item.get("type") in ("Container", "Pod") and (least or most or ratio):
                bounds.append(Bounds(item["type"] == "Pod", least, most, ratio))
        return cls(manifest["metadata"]["name"], {"limits": limits, "requests": requests}, tuple(bounds))
