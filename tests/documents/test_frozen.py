import copy
import inspect
import os

import pytest

import webhook.server.endpoints  # noqa: F401 (It leads to every subclass.)
from webhook.documents.frozen import Frozen
from webhook.workloads.extents import Extent


def test_a_copy_has_the_changes_and_keeps_the_rest():
    extent = Extent("the head", {}, {"cpu": 1}, hosts=4)
    changed = copy.replace(extent, max_replicas=3)
    assert repr(changed) == repr(extent).replace("max_replicas=1", "max_replicas=3")
    assert (changed.hosts, changed.max_replicas, extent.max_replicas) == (4, 3, 1)


def test_a_change_of_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="keyword"):
        copy.replace(Extent("the head", {}, {}), replica=3)


@pytest.mark.skipif(
    bool(os.environ.get("HATCH_BUILD_HOOK_ENABLE_MYPYC")), reason="it reads the source's classes"
)
@pytest.mark.parametrize("kind", Frozen.__subclasses__())
def test_each_attribute_is_a_parameter_so_that_any_value_can_be_copied(kind):
    assert sorted(kind.__static_attributes__) == sorted(inspect.signature(kind).parameters)
