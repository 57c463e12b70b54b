import asyncio

from webhook.server import turns


async def test_others_are_served_between_the_heavy_requests_of_one_namespace():
    line, served = turns.Turns(), []

    async def request(namespace):
        if line.must_wait(namespace):
            await line.wait()
        served.append(namespace)
        if namespace == "heavy":
            line.note_heavy(namespace)

    await asyncio.gather(*(request(name) for name in ("heavy", "heavy", "heavy", "small")))
    assert served == ["heavy", "small", "heavy", "heavy"]


def test_a_namespace_is_forgotten_once_it_stops_sending_heavy_requests(monkeypatch):
    line = turns.Turns()
    line.note_heavy("ml")
    later = turns.time.monotonic() + 2
    monkeypatch.setattr(turns.time, "monotonic", lambda: later)
    assert (line.must_wait("ml"), line.heavy) == (False, {})
