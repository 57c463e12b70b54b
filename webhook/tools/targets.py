"""Objects as kubectl names them on a command line, such as `raycluster/train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from webhook.workloads.kinds import APIS

_KINDS = {"po": "Pod"} | {
    kind.lower() + ending: kind
    for kind in APIS
    for ending in ("", "s", ".ray.io", "s.ray.io")
    if kind != "Pod" or "." not in ending
}


@dataclass(frozen=True)
class Target:
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


def parse(text: str) -> Target | None:
    """Read KIND/NAME. Returns None for anything else, and for a kind that no policy covers."""
    word, _, name = text.partition("/")
    kind = _KINDS.get(word.lower())
    return Target(kind, name) if kind and name and "/" not in name else None


def spelt_out(words: Sequence[str]) -> list[str]:
    """Turn kubectl's other form, `KIND NAME...`, into KIND/NAME for each name."""
    if len(words) > 1 and words[0].lower() in _KINDS:
        return [f"{words[0]}/{name}" for name in words[1:]]
    return list(words)
