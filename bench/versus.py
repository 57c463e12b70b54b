"""raypolicy against OPA, making the same edits."""

from collections.abc import Iterator
from pathlib import Path

from bench import inputs, servers, tables
from testbed import programs

_SHARED = programs.ROOT.parent / "shared" / "bench"
Row = tuple[str, float, float, float, float]


def run(seconds: float, chart: Path | None) -> None:
    shapes = {
        "pod": inputs.pod(),
        "small cluster": inputs.cluster(),
        "50 groups": inputs.cluster(50, 17),
        "pod, 6 containers": inputs.pod(6, 12),
        "8 placed GPU groups": inputs.gpu_cluster(),
        "200 bare groups": inputs.cluster(200),
    }
    reviews = {name: inputs.review(inputs.applied(document)) for name, document in shapes.items()}
    rows = list(
        _measure(seconds, servers.POLICIES / "common.yaml", servers.POLICIES.parent / "peer.rego", reviews)
    )
    show("Against OPA", rows)
    if chart:
        chart.write_text(tables.chart([row[:3] for row in rows]))
    if _SHARED.is_dir():
        recorded = {
            name: _numbered((_SHARED / f"{name}.json").read_bytes()) for name in ("pod", "small", "large")
        }
        rows = list(_measure(seconds, _SHARED / "policies", _SHARED / "peer.rego", recorded))
        show("Against OPA, on recorded reviews", rows)


def _numbered(review: bytes) -> bytes:
    """Put the serial into a recorded review's uid and its object's name."""
    serial = inputs.SERIAL.encode()
    for start in (
        b'"uid":"',
        b'"generateName":"',
        b'"name":"raycluster-',
        b'"uid": "',
        b'"name": "raycluster-',
    ):
        review = review.replace(start, start + serial)
    return review


def _measure(seconds: float, policies: Path, rego: Path, reviews: dict[str, bytes]) -> Iterator[Row]:
    with servers.raypolicy(policies) as ours, servers.opa(rego, ours) as theirs:
        for name, review in reviews.items():
            one, other = (servers.without_record(servers.mutated(each, review)) for each in (ours, theirs))
            if one != other:
                raise SystemExit(f"raypolicy and OPA do not make the same edits to: {name}")
            (rate, p99), (their_rate, their_p99) = servers.compare(seconds, (ours, review), (theirs, review))
            yield f"{name} ({len(review) / 1000:.0f} KB)", rate, their_rate, p99, their_p99


def show(title: str, rows: list[Row]) -> None:
    tables.show(
        title,
        ("Review", "raypolicy", "OPA", "Ratio", "p99", "OPA's p99", "Ratio"),
        (
            (
                name,
                f"{a:,.0f}",
                f"{b:,.0f}",
                f"{a / b:.1f}x",
                f"{p * 1e3:.1f} ms",
                f"{q * 1e3:.1f} ms",
                f"{p / q:.2f}",
            )
            for name, a, b, p, q in rows
        ),
    )
