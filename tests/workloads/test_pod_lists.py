import itertools
import random

import pytest

from webhook.documents import selectors
from webhook.workloads import pod_lists, pods

NODE_TERMS = pod_lists.rule_for(pods.REQUIRED_AFFINITY)
NODES = [dict(zip("abc", values, strict=True)) for values in itertools.product("12", repeat=3)]


def some_terms(rng):
    def need():
        return {
            "key": rng.choice("abc"),
            "operator": rng.choice(["In", "NotIn"]),
            "values": [rng.choice("12")],
        }

    return [
        {"matchExpressions": [need() for _ in range(rng.randint(1, 2))]} for _ in range(rng.randint(1, 3))
    ]


def fits(node, terms):
    return any(term and not selectors.unmet(term, node) for term in pods.required_terms(terms))


def test_a_node_fits_the_combined_affinity_exactly_when_it_fits_both():
    rng = random.Random(1)
    for _ in range(300):
        own, enforced = some_terms(rng) + rng.choice([[], [{}]]), some_terms(rng)
        both = NODE_TERMS.with_enforced(own, enforced)
        assert [fits(node, both) for node in NODES] == [
            fits(node, own) and fits(node, enforced) for node in NODES
        ]
        assert NODE_TERMS.with_enforced(both, enforced) == both


def test_affinities_that_multiply_without_end_are_refused():
    def terms(key):
        return [{"matchExpressions": [{"key": key, "operator": "In", "values": [str(n)]}]} for n in range(40)]

    with pytest.raises(pod_lists.TooLong):
        NODE_TERMS.with_enforced(terms("a"), terms("b"))


def tolerated(toleration):
    """The taints that a toleration matches, by the scheduler's definition."""
    return {
        (key, value, effect)
        for key, value, effect in itertools.product(
            "abz", ["", "1", "2", "z"], ["NoSchedule", "NoExecute", "z"]
        )
        if toleration["effect"] in ("", effect)
        and toleration["key"] in ("", key)
        and (toleration["operator"] == "Exists" or toleration["value"] == value)
    }


def test_one_toleration_stands_for_another_exactly_when_it_matches_all_its_taints():
    shapes = [("", "Exists", ""), ("a", "Exists", ""), ("b", "Exists", "")]
    shapes += [("a", operator, value) for operator in ("", "Equal") for value in ("", "1", "2")]
    every = [
        {"key": key, "operator": operator, "value": value, "effect": effect}
        for key, operator, value in shapes
        for effect in ("", "NoSchedule", "NoExecute")
    ]
    for have, wanted in itertools.product(every, repeat=2):
        assert pod_lists.tolerates(have, wanted) == (tolerated(wanted) <= tolerated(have)), (have, wanted)
