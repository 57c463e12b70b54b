from webhook.engine.cache import Cache, Weighed


class Block(Weighed):
    made = 0

    def __init__(self, name, size):
        Block.made += 1
        self.size = size


def compiles(cache, name, size=100_000):
    before = Block.made
    cache.get(Block, name, size)
    return Block.made > before


def test_what_is_in_use_outlives_a_stream_of_distinct_values():
    cache = Cache(1_000_000)
    assert compiles(cache, "hot")
    for index in range(100):
        assert compiles(cache, index)
        assert not compiles(cache, "hot")
    assert compiles(cache, 90)


def test_a_value_that_would_take_most_of_the_budget_is_not_kept():
    cache = Cache(1_000_000)
    assert compiles(cache, "huge", 600_000)
    assert compiles(cache, "huge", 600_000)
