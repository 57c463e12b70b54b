"""Container image references."""

from collections.abc import Sequence
from typing import Final

LONGEST: Final = 1024
ANY_REGISTRY = "*/"

_DOCKER_HUB: Final = ("docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com")


def qualified(image: str) -> str:
    """Spell an image out as a container runtime does: `busybox` is `docker.io/library/busybox`."""
    registry, slash, rest = image.partition("/")
    if not slash or not _is_host(registry):
        registry, rest = "docker.io", image
    if registry.lower() in _DOCKER_HUB:
        return f"docker.io/{rest}" if "/" in rest else f"docker.io/library/{rest}"
    return f"{registry.lower()}/{rest}"


def qualified_prefix(prefix: str) -> str:
    """Spell out the start of an image reference, which may be a registry alone."""
    if prefix.startswith(ANY_REGISTRY):
        return prefix
    registry, slash, rest = prefix.partition("/")
    if not rest and _is_host(registry):
        return ("docker.io" if registry.lower() in _DOCKER_HUB else registry.lower()) + slash
    return qualified(prefix)


def under(image: str, prefix: str) -> bool:
    """Whether a prefix covers whole parts of an image, so that `a/ray` leaves `a/ray-ml` alone."""
    # After a registry alone, a colon would start another registry's port.
    ends = "/:@" if "/" in prefix else "/"
    return image.startswith(prefix) and (prefix[-1] in ends or image[len(prefix) :][:1] in ends)


def mirrored(image: str, mirrors: Sequence[tuple[str, str]]) -> tuple[int, str] | None:
    """Return the index of the mirror that covers most of an image's name, and the image there.

    Each mirror is a spelt-out prefix and its replacement. A prefix for any registry leaves alone the
    registries that hold the mirrors, so that no image is moved twice.
    """
    if len(image) > LONGEST:
        return None
    full = qualified(image)
    registry = full[: full.index("/")]
    covering = []
    for index, (written, _) in enumerate(mirrors):
        is_named = not written.startswith(ANY_REGISTRY)
        prefix = written if is_named else registry + written[1:]
        if under(full, prefix) and (is_named or not _holds_a_mirror(registry, mirrors)):
            covering.append((len(prefix), is_named, -index))
    if not covering:
        return None
    length, _, place = max(covering)
    target = mirrors[-place][1]
    if len(target) > length and under(full, target):
        return None
    return -place, target + full[length:]


def _holds_a_mirror(registry: str, mirrors: Sequence[tuple[str, str]]) -> bool:
    return any(qualified_prefix(target).partition("/")[0] == registry for _, target in mirrors)


def is_registry(text: str) -> bool:
    """Whether text names a registry alone, such as `registry.example.com:5000`."""
    host, _, port = text.partition(":")
    return "/" not in text and _is_host(host) and (not port or port.isdigit())


def _is_host(part: str) -> bool:
    return "." in part or ":" in part or part == "localhost"
