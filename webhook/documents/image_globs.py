"""Globs over image references, such as `registry.example.com/*` and `rayproject/ray:2.5*`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from webhook.documents import images, selectors


class Reference:
    def __init__(self, image: str) -> None:
        name, _, self.digest = image.partition("@")
        self.registry, _, rest = images.qualified(name).partition("/")
        self.repository, _, tag = rest.partition(":")
        self.tag = tag or ("" if self.digest else "latest")
        """As the runtime takes it: `latest` where there is neither a tag nor a digest."""


@dataclass(frozen=True, slots=True)
class _Glob:
    registry: re.Pattern[str]
    rest: re.Pattern[str]


class ImageGlobs:
    """The registry is matched by itself, so `*.example.com/*` does not fit `other.io/a.example.com/b`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(patterns)
        self._globs = [_Glob(*(selectors.globs([part]) for part in _parts(each))) for each in self.patterns]

    def __contains__(self, image: Reference) -> bool:
        name = image.repository
        for glob in self._globs:
            if glob.registry.match(image.registry) and (
                glob.rest.match(name)
                or glob.rest.match(f"{name}:{image.tag}")
                or glob.rest.match(f"{name}@{image.digest}")
                or glob.rest.match(f"{name}:{image.tag}@{image.digest}")
            ):
                return True
        return False


def _parts(pattern: str) -> tuple[str, str]:
    if pattern == "*" or pattern.startswith("*/"):
        return "*", pattern.removeprefix("*/")
    # Spelt out as an image is, `docker.io/*` would cover only Docker Hub's official images.
    spelt_out = images.qualified_prefix(pattern[:-1]) + "*" if pattern.endswith("/*") else None
    registry, _, rest = (spelt_out or images.qualified(pattern)).partition("/")
    return registry.lower(), rest
