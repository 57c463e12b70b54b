import asyncio

from webhook.cluster import workqueue


async def test_a_key_added_while_in_hand_is_settled_once_more_and_never_twice_at_once():
    keys, log, done = workqueue.WorkQueue(), [], asyncio.Event()

    async def settle(key):
        log.append("start")
        if len(log) == 1:
            keys.add(key)
            keys.add(key)
        await asyncio.sleep(0.01)
        log.append("end")
        if len(log) >= 4:
            done.set()
        return True

    keys.add("a")
    keys.add("a")
    workers = [asyncio.create_task(keys.work(settle)) for _ in range(3)]
    await asyncio.wait_for(done.wait(), 10)
    await asyncio.sleep(0.05)
    for worker in workers:
        worker.cancel()
    assert log == ["start", "end", "start", "end"]


async def test_a_failing_key_waits_ever_longer_up_to_a_minute(monkeypatch):
    loop, keys, delays, done = asyncio.get_running_loop(), workqueue.WorkQueue(), [], asyncio.Event()

    def at_once(delay, *call):
        delays.append(delay)
        return loop.call_soon(*call)

    async def settle(_):
        if len(delays) == 10:
            done.set()
        return done.is_set()

    monkeypatch.setattr(loop, "call_later", at_once)
    keys.add("a")
    worker = asyncio.create_task(keys.work(settle))
    await done.wait()
    worker.cancel()
    longest = [0.5, 1, 2, 4, 8, 16, 32, 60, 60, 60]
    assert all(0.8 * most <= delay <= most for delay, most in zip(delays, longest, strict=True))
    assert not keys.failures
