"""The sizes past which an object is refused, so that no request holds up the others.

They are far above what people bring, and low enough that the largest object takes a fraction of a second.
"""

from typing import Final

from webhook import records
from webhook.documents import paths
from webhook.documents.paths import Json
from webhook.engine import messages
from webhook.engine.cache import Cache
from webhook.engine.merge import containers, team_cost
from webhook.engine.merge.evaluation import Evaluation
from webhook.engine.merge.stack import Stack
from webhook.engine.model import Part

MOST_GROUPS: Final = 500
MOST_CONTAINERS: Final = 1000
MOST_CONTAINERS_IN_A_POD: Final = 128
MOST_LAYOUTS: Final = 32
"""A plan is compiled for each different list of sidecars' names."""
MOST_NAMED_CONTAINERS: Final = 256
"""The containers in those lists, added up."""
MOST_RULES: Final = 6000
"""The rules for each part, added up. This is what a merge costs."""
MOST_VARIETIES: Final = 200
"""An update compiles a plan for each different run of entries in the record."""
MOST_VARIED_ENTRIES: Final = 4000
"""The entries in those runs, added up."""
MOST_TEAM_WORK: Final = 20_000
"""See `team_cost`. It is checked before any plan is compiled."""


class TooLarge(Exception):
    """The object is past a limit."""


def check(parts: list[Part], stack: Stack, cache: Cache) -> None:
    pods = [paths.get(part.authored, part.type.pod) for part in parts if part.type.pod]
    check_pods(pods, len(parts) - 2)
    if (
        stack.mirrors_images
        and sum(len(containers.image_volumes(pod)) for pod in pods if pod) > MOST_CONTAINERS
    ):
        raise TooLarge(messages.TOO_MANY_IMAGE_VOLUMES.format(most=MOST_CONTAINERS))
    if stack.has_teams and team_cost.estimate(parts, stack, cache) > MOST_TEAM_WORK:
        raise TooLarge(messages.TEAM_POLICIES_TOO_LARGE)
    if stack.needs_layout and len(parts) > 3 and _could_exceed_layout_limits(pods):
        layouts = {
            containers.layout_of(part.authored, part.type, stack.container_names) for part in parts[1:]
        }
        if len(layouts) > MOST_LAYOUTS:
            raise TooLarge(messages.TOO_MANY_LAYOUTS.format(most=MOST_LAYOUTS))
        if sum(len(each.containers) + len(each.init_containers) for each in layouts) > MOST_NAMED_CONTAINERS:
            raise TooLarge(messages.TOO_MANY_NAMES.format(most=MOST_NAMED_CONTAINERS))


def _could_exceed_layout_limits(pods: list[Json | None]) -> bool:
    """Groups with no sidecar and no image volume have few layouts between them, however many they are."""
    return any(
        len(pod.get("containers") or ()) > 1 or pod.get("initContainers") or containers.image_volumes(pod)
        for pod in pods
        if pod
    )


def check_record(text: str | None, result: Evaluation, stored: records.Record | None) -> None:
    if text is not None and len(text) > records.LONGEST:
        raise TooLarge(messages.RECORD_TOO_LONG)
    # Only a record that had to be deflated can hold so much.
    could_be_varied = text and (len(result.parts) > MOST_VARIETIES or text.startswith(records.DEFLATED))
    if not could_be_varied or (record := records.parse(text)) is None:
        return
    # An earlier release may have stored more.
    now, before = _varieties(record), _varieties(stored) if stored else []
    if len(now) > max(MOST_VARIETIES, len(before)):
        raise TooLarge(messages.TOO_MANY_VARIETIES.format(most=MOST_VARIETIES))
    if sum(now) > max(MOST_VARIED_ENTRIES, sum(before)):
        raise TooLarge(messages.TOO_MANY_VARIED_ENTRIES.format(most=MOST_VARIED_ENTRIES))


def _varieties(record: records.Record) -> list[int]:
    """Return the number of entries in each of the worker groups' sets."""
    sets = (each for each in record.sets if any(key.startswith("worker") for key in each.parts))
    return [records.size_of(each) for each in sets]


def check_pods(specs: list[Json | None], worker_groups: int) -> None:
    if worker_groups > MOST_GROUPS:
        raise TooLarge(messages.TOO_MANY_GROUPS.format(most=MOST_GROUPS))
    total = 0
    for spec in specs:
        count = len(spec.get("containers") or ()) + len(spec.get("initContainers") or ()) if spec else 0
        if count > MOST_CONTAINERS_IN_A_POD:
            raise TooLarge(messages.CROWDED_POD.format(most=MOST_CONTAINERS_IN_A_POD))
        total += count
    if total > MOST_CONTAINERS:
        raise TooLarge(messages.TOO_MANY_CONTAINERS.format(most=MOST_CONTAINERS))
