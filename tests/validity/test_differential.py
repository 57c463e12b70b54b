"""A policy makes no valid object invalid, and no harmless value is refused."""

from collections import Counter

from tests.validity import cases, differential
from webhook.engine.guards import check


def test_every_field_alone_and_against_authors_values(control_plane):
    results = list(differential.run(control_plane, range(2 * len(cases.routes()))))
    assert [differential.described(case, verdict) for case, verdict in results if verdict.is_error] == []
    counts = Counter(verdict.kind for _, verdict in results)
    assert counts["applied"] > len(results) / 2
    assert all(counts[f"rightly refused {how}"] for how in ("at load", "by a guard", "by a denial"))


def test_without_the_guards_it_finds_objects_made_invalid(control_plane, monkeypatch):
    monkeypatch.setattr(check, "check", lambda *_: check.Verdict(None, [], [], []))
    results = differential.run(control_plane, range(1, 400, 2))
    assert any(verdict.kind == differential.MADE_INVALID for _, verdict in results)
