"""The sizes past which an object is refused, so that no request holds up the others."""

from webhook.documents.paths import Json
from webhook.engine import messages
from webhook.engine.merge import containers
from webhook.engine.merge.stack import Stack
from webhook.engine.model import Part
from webhook.workloads import extents

MOST_GROUPS = 1000
MOST_CONTAINERS = 4000


class TooLarge(Exception):
    """The object is past a limit."""


def check(parts: list[Part], stack: Stack) -> None:
    if len(parts) > MOST_GROUPS + 2:
        raise TooLarge(messages.TOO_MANY_GROUPS.format(most=MOST_GROUPS))
    if stack.needs_layout:
        lists = (names for part in parts for names in containers.layout_of(part.authored, part.type))
        if sum(map(len, lists)) > MOST_CONTAINERS:
            raise TooLarge(messages.TOO_MANY_CONTAINERS.format(most=MOST_CONTAINERS))


def check_pods(specs: list[Json]) -> None:
    """Check the pod templates whose sizes and images requirements need."""
    if len(specs) > MOST_GROUPS + 2:
        raise TooLarge(messages.TOO_MANY_GROUPS.format(most=MOST_GROUPS))
    if extents.container_count(specs) > MOST_CONTAINERS:
        raise TooLarge(messages.TOO_MANY_CONTAINERS.format(most=MOST_CONTAINERS))
