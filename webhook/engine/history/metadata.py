"""Decides what becomes of the values that we made from an object's labels and annotations."""

from copy import replace

from webhook import records
from webhook.documents import paths
from webhook.engine import authors_view, sources
from webhook.engine.history import remembered
from webhook.engine.history.past import Past
from webhook.engine.model import OBJECT, Memory, Part, Remembered, Target


class MetadataChange:
    """What one update does to the labels and annotations that the author wrote. Ours are no sources."""

    def __init__(self, target: Target, past: Past, memory: Memory) -> None:
        """`memory` is that of the object itself."""
        claimed = [claim for claim, _ in past.claims.get(OBJECT, ())]
        ours = tuple({each.path: each for each in (*memory.carried, *claimed)}.values())
        self._target = target
        self._before = authors_view.without(target.old or {}, memory.put_back, target.kind.part, target.cache)
        self._now = authors_view.without(target.object, ours, target.kind.part, target.cache)

    def follow(self, part: Part, memory: Memory) -> tuple[Memory, list[Remembered]]:
        """Return a part's memory, and the carried values that become the author's as their source is gone.

        Only an update that changes a source derives a value again. A source may also differ because it was
        edited while we were off, or because it was ours and has become the author's.
        """
        pinned, orphans = {}, set()
        for each in memory.put_back:
            if not (read := remembered.metadata_read(each)):
                continue
            pairs = [(paths.get(self._before, path), paths.get(self._now, path)) for path in read]
            deleted = any(now is None and before is not None for before, now in pairs)
            unchanged = each.value.follows_metadata_only and all(before == now for before, now in pairs)
            if not (deleted or unchanged) or self._still_gives(each, part):
                continue
            # A gang has one queue, and a request may carry it on the head but not on the workers.
            if each.given is not None and (unchanged or each.role == "scheduler"):
                pinned[each] = self._target.cache.get(_as_given, each)
            elif deleted:
                orphans.add(each)
        put_back, carried = (
            tuple(pinned.get(e, e) for e in values) for values in (memory.put_back, memory.carried)
        )
        return replace(memory, put_back=put_back, carried=carried), [e for e in carried if e in orphans]

    def _still_gives(self, value: Remembered, part: Part) -> bool:
        """Whether the value is the same with our own labels and without, as those may yet be released."""
        contexts = (sources.context_of(self._target, each) for each in (self._now, self._target.object))
        return all(remembered.derived(value, context, part) == value.given for context in contexts)


def _as_given(value: Remembered) -> Remembered:
    items = records.value_of(records.items_entry(value.entry)) if value.list_edit else None
    return replace(value, value=items or value.given)
