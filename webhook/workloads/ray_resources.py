"""The CPUs and GPUs that Ray counts on in a group's pods."""

import re
from collections.abc import Mapping
from typing import Any

from webhook.documents import paths, quantities
from webhook.documents.paths import Json

_GPU = re.compile(r".*(?:gpu|nvidia\.com/mig-\d+g\.\d+gb)")


def is_gpu(resource: str) -> bool:
    """Whether KubeRay takes a container's resource for a kind of GPU."""
    return _GPU.fullmatch(resource) is not None


def gpus(limits: Mapping[str, Any] | None) -> quantities.Amount | None:
    """Return how many GPUs a container's limits grant, or None if they name none."""
    amounts = [quantities.parse(amount) or 0 for name, amount in (limits or {}).items() if is_gpu(name)]
    return sum(amounts) if amounts else None


def has_cpus(group: Json) -> bool:
    """Whether Ray counts any CPU in the pods of a head or a worker group."""
    stated = paths.get(group, ("rayStartParams", "num-cpus")) or paths.get(group, ("resources", "CPU"))
    return quantities.parse(stated) != 0
