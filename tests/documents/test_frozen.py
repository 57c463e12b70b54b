import copy

import pytest

from webhook.workloads.extents import Extent


def test_a_copy_has_the_changes_and_keeps_the_rest():
    extent = Extent("the head", {}, {"cpu": 1}, hosts=4)
    changed = copy.replace(extent, max_replicas=3)
    assert repr(changed) == repr(extent).replace("max_replicas=1", "max_replicas=3")
    assert (changed.hosts, changed.max_replicas, extent.max_replicas) == (4, 3, 1)


def test_a_change_of_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="replica"):
        copy.replace(Extent("the head", {}, {}), replica=3)
