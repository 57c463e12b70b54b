"""CEL: our functions, what an expression is handed, and the limit on its cost."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import cel_cost
from webhook.policy import cel, conditions
from webhook.policy.cel import library


def evaluate(text, value=None, budget=cel.PLATFORM_BUDGET, meter=None):
    return cel.Expression(text, ("object",), budget).evaluate({"object": value}.get, meter or cel.Meter())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quantity('500m')", 0.5),
        ("quantity('4Gi')", 4.0 * 2**30),
        ("quantity(2) + quantity(0.5)", 2.5),
        ("[1, 2, 3].sum()", 6),
        ("[1.5, 2.0].sum()", 3.5),
        ("[].sum()", 0),
        ("['1', '500m'].map(each, quantity(each)).sum()", 1.5),
    ],
)
def test_our_functions(text, expected):
    result = evaluate(text)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("quantity('lots')", "takes a quantity"),
        ("['a'].sum()", "takes a list of numbers"),
        ("[1]", "no single"),
        ("object.?a", "Unimplemented|no single"),
        ("object.a", "Key not found"),
    ],
)
def test_an_error_names_its_cause(text, reason):
    with pytest.raises(cel.CelError, match=reason):
        evaluate(text, {})


KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.sampled_from([0, 1, "a", "b", True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
STEPS = [
    *("{}.a", "{}.b", "{}['c']", "{}[0]", "{}[?1].orValue({})", "{}.?a.orValue({})", "{}[dyn({})]"),
    *("dyn({}.map(x, x.a))", "dyn({}.filter(x, has(x.b)))", "dyn([{}, {}])", "dyn({{'a': {}}})"),
    *("(has({}.a) ? {} : object)", "cel.bind(x, {}, x.b)", "({} + {})", "{}.?b.optMap(x, x.a).orValue({})"),
    "optional.ofNonZeroValue({}).orValue({})",
]
ENDS = [
    *("{} == {}", "has({}.a)", "size({})", "'a' in {}", "{} in {}", "{}.exists(x, x == 'a')"),
    *("{}.all(x, has(x.c))", "{}.exists_one(x, size(x) > 0)", "{}.?c.hasValue()", "type({}) == map"),
]


def filled(patterns, inner):
    return st.builds(lambda pattern, a, b: pattern.format(a, b), st.sampled_from(patterns), inner, inner)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    filled(ENDS, st.recursive(st.just("object"), lambda inner: filled(STEPS, inner), max_leaves=4)),
    st.lists(
        st.dictionaries(KEYS, VALUES, min_size=2) | st.lists(VALUES, min_size=1), min_size=4, max_size=4
    ),
)
def test_handing_over_only_what_is_read_changes_no_result(text, values):
    whole = library.environment(("object",)).compile(text)
    expression = cel.Expression(text, ("object",), cel.PLATFORM_BUDGET)
    for value in values:
        expected = whole.eval(data={"object": value})
        if expected.type().name() == "ERROR":
            with pytest.raises(cel.CelError):
                expression.evaluate({"object": value}.get, cel.Meter())
        else:
            assert expression.evaluate({"object": value}.get, cel.Meter()) == expected.value()


def test_what_an_expression_does_not_read_costs_nothing():
    small, large = cel.Meter(), cel.Meter()
    evaluate("object.name == 'a'", {"name": "a"}, meter=small)
    evaluate("object.name == 'a'", {"name": "a", "rest": list(range(500_000))}, meter=large)
    assert small.left(cel.PLATFORM_BUDGET) == large.left(cel.PLATFORM_BUDGET)


@pytest.mark.parametrize(("text", "grow"), cel_cost.CASES)
def test_a_large_enough_input_is_refused_before_it_runs(text, grow):
    with pytest.raises(cel.CelError, match="may take 100,000 steps"):
        evaluate(text, grow(200_000))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))", "for any object"),
        ("cel.bind(a, 'ab', " + "cel.bind(a, a + a, " * 25 + "a" + ")" * 26, "for any object"),
        ("'a'" + ".replace('a', 'aaaaaaaaaa')" * 8, "for any object"),
        ("'a'.matches('\\\\pL{900}')", "for any object"),
        ("[1]" + ".map(x, {x: x})" * 12 + ".size()", "maps with computed keys"),
        ("true" + " " * 5000, "longer than 4096"),
    ],
)
def test_an_expression_that_is_always_costly_does_not_compile(text, reason):
    with pytest.raises(cel.CelError, match=reason):
        cel.Expression(text, ("object",), cel.PLATFORM_BUDGET)


@pytest.mark.parametrize("end", ["object.end", "object.end + 1", "object.ends[0]"])
def test_a_range_with_a_negative_end_earns_no_steps(end):
    text = f"lists.range({end}).size() > 0 || object.items.all(a, object.items.all(b, true))"
    expression, meter = cel.Expression(text, ("object",), cel.TEAM_BUDGET), cel.Meter()
    value = {"end": -(10**12), "ends": [-(10**12)], "items": [0] * 90}
    with pytest.raises(cel.OverBudget):
        expression.evaluate({"object": value}.get, meter)
    assert meter.left(cel.TEAM_BUDGET) < cel.TEAM_BUDGET.steps


def test_ordinary_rules_fit_on_a_large_cluster():
    container = {"name": "ray", "image": "registry.example.com/ray:2.56.0", "env": [{"name": "A"}] * 50}
    groups = [{"name": f"group-{index}", "containers": [container] * 3} for index in range(200)]
    meter = cel.Meter()
    for text in (
        "object.groups.all(g, g.containers.all(c, c.image.startsWith('registry.')))",
        "object.groups.all(g, g.name.matches('^' + object.prefix + '-[0-9]+$'))",
        "object.groups.map(g, size(g.containers)).sum() == 600",
    ):
        assert evaluate(text, {"groups": groups, "prefix": "group"}, meter=meter) is True


def test_expressions_share_their_budget_and_no_other():
    meter, text, numbers = cel.Meter(), "object.all(a, a >= 0)", list(range(1000))
    assert evaluate(text, numbers, cel.TEAM_BUDGET, meter) is True
    with pytest.raises(cel.CelError, match="a team's policies may take 10,000 steps"):
        evaluate(text, numbers[1:], cel.TEAM_BUDGET, meter)
    assert evaluate(text, numbers, cel.PLATFORM_BUDGET, meter) is True


@pytest.mark.parametrize(
    "text",
    [
        "object.spec.workerGroupSpecs.exists(g, g.replicas > 2)",
        "object.spec.workerGroupSpecs[0]['replicas'] > 2",
        "object.spec.workerGroupSpecs.filter(g, true).all(g, has(g.scaleStrategy))",
        "cel.bind(spec, object.spec, spec.?suspend.orValue(false))",
        "'suspend' in object.spec",
    ],
)
def test_a_binding_check_cannot_read_what_changes_without_the_webhook(text):
    conditions.compile_check(text, "RayCluster", cel.PLATFORM_BUDGET, binding=False)
    with pytest.raises(cel.CelError, match=r"maxReplicas.*totals"):
        conditions.compile_check(text, "RayCluster", cel.PLATFORM_BUDGET, binding=True)


@pytest.mark.parametrize(
    "text",
    ["object.metadata.labels.replicas == 'a'", "object.metadata.name == 'replicas'", "ray.max.pods < 9"],
)
def test_a_label_or_a_string_of_the_same_name_is_no_such_field(text):
    assert conditions.compile_check(text, "RayCluster", cel.PLATFORM_BUDGET, binding=True).text == text
