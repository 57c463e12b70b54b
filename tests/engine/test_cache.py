from webhook.engine.cache import Cache
from webhook.engine.merge.plan import FieldSet
from webhook.workloads.kinds.raycluster import HEAD


def fields(cache, name, count=200):
    """Return a cached value that weighs half a KiB for each of its fields."""
    return cache.get(FieldSet, tuple((name, str(index)) for index in range(count)), HEAD)


def test_what_is_in_use_outlives_a_stream_of_distinct_values():
    cache = Cache(1_000_000)
    hot, cold = fields(cache, "hot"), fields(cache, "cold")
    for index in range(20):
        fields(cache, str(index))
        assert fields(cache, "hot") is hot
    assert fields(cache, "cold") is not cold


def test_a_value_that_would_take_most_of_the_budget_is_not_kept():
    cache = Cache(1_000_000)
    assert fields(cache, "huge", 1200) is not fields(cache, "huge", 1200)
