"""Follows a policy directory, and reports what in it is broken.

It polls: file notifications miss a ConfigMap's symlink swap and network file systems alike.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from webhook.policy import loader
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.loader import Files
from webhook.policy.model import Problem
from webhook.server.policy_source import PolicySource

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
QUIET_SECONDS = 0.1
"""How long the files must stay unchanged before they are read."""

_FileStates = tuple[object, ...]


class PolicyReloader:
    def __init__(self, directory: Path, source: PolicySource) -> None:
        self._directory = directory
        self._source = source
        self._seen = self._file_states()
        self.files = loader.read_places([directory])
        self._accepted_as_empty = self.files.empty
        self._reloads = self._failures = 0
        self._misnamed: list[str] = []
        source.listeners.append(self._log_loaded)

    async def follow(self, report: Callable[[str, str], Awaitable[None]]) -> None:
        while (crds := self._source.crds) is None:
            await asyncio.sleep(QUIET_SECONDS / 4)
        # The first reading knew no CRD, which can only matter if it found a problem.
        if self.files.problems and crds:
            self.files = await asyncio.to_thread(loader.read_places, [self._directory], crds=crds)
        if self.files.empty:
            log.warning("some files hold no policy", extra={"files": self.files.empty})
        await self._use(self.files, report)
        pause = POLL_SECONDS
        while True:
            await asyncio.sleep(pause)
            await self._report_misnamed(report)
            states = await asyncio.to_thread(self._file_states)
            if states == self._seen and crds == self._source.crds:
                pause = min(2 * pause, POLL_SECONDS)
                continue
            pause = QUIET_SECONDS / 4  # Changes come in bursts.
            await asyncio.sleep(QUIET_SECONDS)
            latest = self._source.crds or NO_CRDS
            if (files := await asyncio.to_thread(self._load, states, latest)) is not None:
                self._seen, crds = states, latest
                self._reloads += not files.problems
                await self._use(files, report)

    async def _use(self, files: Files, report: Callable[[str, str], Awaitable[None]]) -> None:
        self.files = files
        self._source.use_files(files)
        if not files.problems:
            self._accepted_as_empty = files.empty
            return
        self._failures += 1
        problems = [str(problem) for problem in files.problems]
        log.error("keeping the last good policies", extra={"problems": problems[:100]})
        await report("PolicyReloadFailed", "\n".join(problems))

    async def _report_misnamed(self, report: Callable[[str, str], Awaitable[None]]) -> None:
        try:
            misnamed = list(map(str, await asyncio.to_thread(loader.misnamed, [self._directory])))
        except OSError:
            return  # The reload reports a directory that cannot be read.
        known, self._misnamed = self._misnamed, misnamed
        if new := [problem for problem in misnamed if problem not in known]:
            log.warning("some policy files are not read", extra={"problems": new[:100]})
            await report("PolicyFileNotRead", "\n".join(new))

    def _load(self, states: _FileStates, crds: Crds) -> Files | None:
        """Read the files, or return None if they have changed again since `states`."""
        try:
            files = loader.read_places([self._directory], crds=crds)
        except Exception as error:
            log.exception("could not load the policies")
            files = loader.read({}).with_problems([Problem(str(self._directory), 0, "", repr(error))])
        files = files.with_problems(loader.emptied(files, self._accepted_as_empty))
        # Otherwise some files may be from before a swap and some from after it.
        return files if self._file_states() == states else None

    def _file_states(self) -> _FileStates:
        try:
            files = [(file, file.stat()) for file in loader.files(self._directory)]
        except OSError as error:
            return (str(error),)
        return tuple((str(file), at.st_ino, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for file, at in files)

    def _log_loaded(self) -> None:
        if current := self._source.current:
            log.info(
                "loaded policies", extra={"revision": current.revision, "policies": len(current.policies)}
            )

    def collect(self) -> Iterator[Metric]:
        if current := self._source.current:
            info = GaugeMetricFamily("raypolicy_policy_info", "The policies in force.", labels=("revision",))
            info.add_metric((current.revision,), 1)
            yield info
            yield GaugeMetricFamily("raypolicy_policies", "Policies in force.", len(current.policies))
        yield CounterMetricFamily("raypolicy_policy_reloads", "Reloads that took effect.", self._reloads)
        yield CounterMetricFamily("raypolicy_policy_reload_failures", "Reloads refused.", self._failures)
        yield GaugeMetricFamily(
            "raypolicy_policy_reload_failing",
            "1 while the files on disk are refused.",
            bool(self.files.problems),
        )
