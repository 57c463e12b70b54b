"""What is in force while some policy files are broken, and the form in which good versions are kept."""

import gzip
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from webhook.policy import definitions, fail_closed
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition
from webhook.policy.loader import Broken, Files

_SUFFIX = " (last good version)"


@dataclass(frozen=True)
class InForce:
    good: list[Definition]
    """What loads today, and the last good version of what does not."""
    held: list[str]
    """The names of those last good versions."""
    stand_ins: list[Definition]
    incomplete: bool
    """Whether some broken document has no last good version."""

    @property
    def definitions(self) -> list[Definition]:
        return [*self.good, *self.stand_ins]

    def consequences(self) -> list[str]:
        """Say what is served in place of the broken policies."""
        held = [f"{name} stays in force in its last good version" for name in self.held]
        denies = "has no last good version, so what it would match is denied"
        return [*(f"{each.compiled.name} {denies}" for each in self.stand_ins), *held]


def in_force(files: Files, last_good: Sequence[Definition]) -> InForce:
    """Fill the gaps in today's files.

    While any file is broken no policy counts as deleted, since it may have moved into the broken file.
    """
    good = {each.key: each for each in files.definitions}
    held = [each for each in last_good if each.key not in good] if files.problems else []
    good |= {each.key: each for each in held}
    broken = list(files.broken)
    for data, problem in files.unreadable:
        for part in fail_closed.salvage(data, problem, files.crds):
            if isinstance(part, Definition):
                good.setdefault(part.key, part)
            else:
                broken.append(part)

    held_files = {_file_name(each.compiled.file) for each in held}

    def is_covered(document: Broken) -> bool:
        key = fail_closed.key_of(document.value)
        return key in good if key else _file_name(document.problem.file) in held_files

    lost = [each for each in broken if not is_covered(each)]
    stand_ins = {
        found.key: found for each in lost if (found := fail_closed.stand_in(each.value, each.problem))
    }
    return InForce([*good.values()], [each.compiled.name for each in held], [*stand_ins.values()], bool(lost))


def encode(good: Sequence[Definition]) -> bytes:
    """Compress definitions, so that they fit a ConfigMap even if their files fill one and use aliases."""
    entries = [{"file": _file_name(each.compiled.file), "document": json.loads(each.text)} for each in good]
    return gzip.compress(definitions.to_text(entries), mtime=0)


def decode(data: bytes, crds: Crds = NO_CRDS) -> list[Definition]:
    """Return the definitions that this release can load. Raises ValueError if the data is not ours."""
    try:
        entries = [(entry["file"], entry["document"]) for entry in json.loads(gzip.decompress(data))]
    except (OSError, EOFError, zlib.error, KeyError, TypeError) as error:
        raise ValueError(f"not a list of policies: {error!r}") from None
    defined = (
        definitions.define(definitions.from_text(definitions.to_text(value), f"{file}{_SUFFIX}"), crds=crds)
        for file, value in entries
    )
    return [each for each in defined if isinstance(each, Definition)]


def _file_name(file: str) -> str:
    """A ConfigMap has no folders, and the folder where it is mounted differs between readers."""
    return file.removesuffix(_SUFFIX).rpartition("/")[2]
