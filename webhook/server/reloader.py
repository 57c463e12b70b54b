"""Follows a policy directory, keeping the last set that was whole and valid.

It polls: file notifications miss a ConfigMap's symlink swap and network file systems alike.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook.policy import loader
from webhook.policy.model import PolicySet

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
QUIET_SECONDS = 0.1
"""How long the files must stay unchanged before they are read."""

_FileStates = tuple[object, ...]


class PolicyReloader:
    def __init__(self, directory: Path) -> None:
        """Raises InvalidPolicies, since at the start there is no last good set."""
        self._directory = directory
        self._seen = self._file_states()
        self.current = loader.load([directory])
        self._reloads = self._failures = 0
        self._failing = False
        self._misnamed: list[str] = []
        self._log_loaded()
        if self.current.empty_files:
            log.warning("some files hold no policy", extra={"files": self.current.empty_files})

    async def follow(
        self, changed: Callable[[], None], report: Callable[[str, str], Awaitable[None]]
    ) -> None:
        pause = POLL_SECONDS
        while True:
            await asyncio.sleep(pause)
            await self._report_misnamed(report)
            states = await asyncio.to_thread(self._file_states)
            if states == self._seen:
                pause = min(2 * pause, POLL_SECONDS)
                continue
            pause = QUIET_SECONDS / 4  # Changes come in bursts.
            await asyncio.sleep(QUIET_SECONDS)
            loaded = await asyncio.to_thread(self._load, states)
            if loaded is None:
                continue
            self._seen = states
            self._failing = isinstance(loaded, list)
            if isinstance(loaded, list):
                self._failures += 1
                details = {"revision": self.current.revision, "problems": loaded[:100]}
                log.error("keeping the last good policies", extra=details)
                await report("PolicyReloadFailed", "\n".join(loaded))
            else:
                self.current = loaded
                self._reloads += 1
                changed()
                self._log_loaded()

    async def _report_misnamed(self, report: Callable[[str, str], Awaitable[None]]) -> None:
        try:
            misnamed = list(map(str, await asyncio.to_thread(loader.misnamed, [self._directory])))
        except OSError:
            return  # The reload reports a directory that cannot be read.
        known, self._misnamed = self._misnamed, misnamed
        if new := [problem for problem in misnamed if problem not in known]:
            log.warning("some policy files are not read", extra={"problems": new[:100]})
            await report("PolicyFileNotRead", "\n".join(new))

    def _load(self, states: _FileStates) -> PolicySet | list[str] | None:
        """The new set, or its problems, or None if the files have changed again since `states`."""
        loaded: PolicySet | list[str]
        try:
            loaded = loader.load([self._directory])
        except loader.InvalidPolicies as error:
            loaded = [str(problem) for problem in error.problems]
        except Exception as error:
            log.exception("could not load the policies")
            loaded = [f"{self._directory}: {error!r}"]
        else:
            if emptied := sorted(set(loaded.empty_files) - set(self.current.empty_files)):
                loaded = [
                    f"{file}: holds no policy, so it may be half written; fill or delete it"
                    for file in emptied
                ]
        # Otherwise some files may be from before a swap and some from after it.
        return loaded if self._file_states() == states else None

    def _file_states(self) -> _FileStates:
        try:
            files = [(file, file.stat()) for file in loader.files(self._directory)]
        except OSError as error:
            return (str(error),)
        return tuple((str(file), at.st_ino, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for file, at in files)

    def _log_loaded(self) -> None:
        details = {"revision": self.current.revision, "policies": len(self.current.policies)}
        log.info("loaded policies", extra=details)

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("raypolicy_policy_info", "The policies in force.", labels=("revision",))
        info.add_metric((self.current.revision,), 1)
        yield info
        yield GaugeMetricFamily("raypolicy_policies", "Policies in force.", len(self.current.policies))
        yield CounterMetricFamily("raypolicy_policy_reloads", "Reloads that took effect.", self._reloads)
        yield CounterMetricFamily("raypolicy_policy_reload_failures", "Reloads refused.", self._failures)
        yield GaugeMetricFamily(
            "raypolicy_policy_reload_failing", "1 while the files on disk are refused.", self._failing
        )
