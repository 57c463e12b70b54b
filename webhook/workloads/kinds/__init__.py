"""The kinds that policy covers. Each has an adapter in this package, and a line in `KINDS`."""

from typing import Final

from webhook.workloads.kinds import pod, raycluster, raycronjob, rayjob, rayservice
from webhook.workloads.kinds.adapter import Kind

KINDS: Final[dict[str, Kind]] = {
    kind.name: kind
    for kind in (
        raycluster.KIND,
        pod.KIND,
        rayjob.KIND,
        rayservice.KIND,
        raycronjob.KIND,
    )
}

APIS = {name: f"{kind.api_versions[0]}/{name.lower()}s" for name, kind in KINDS.items()}
"""Where the API server keeps each kind, as group/version/plural."""
RAY_APIS = {name: api for name, api in APIS.items() if not KINDS[name].is_pod}


def _family(kind: Kind) -> tuple[Kind, ...]:
    return (kind, *_family(KINDS[kind.makes])) if kind.makes else (kind,)


FAMILIES: Final = {kind: _family(kind) for kind in KINDS.values()}
"""For each kind, the kinds of policy that concern its objects: its own, and those of what it leads to."""
