"""Container image references."""

import functools

LONGEST = 1024


@functools.lru_cache(maxsize=256)
def qualified(image: str) -> str:
    """Spell an image out as a container runtime does: `busybox` is `docker.io/library/busybox`."""
    registry, slash, rest = image.partition("/")
    if not slash or not _is_host(registry):
        registry, rest = "docker.io", image
    if registry in ("docker.io", "index.docker.io"):
        return f"docker.io/{rest}" if "/" in rest else f"docker.io/library/{rest}"
    return image


def qualified_prefix(prefix: str) -> str:
    """Spell out the start of an image reference, which may be a registry alone."""
    registry, _, rest = prefix.partition("/")
    if not rest and _is_host(registry):
        return prefix.removeprefix("index.") if registry == "index.docker.io" else prefix
    return qualified(prefix)


def under(image: str, prefix: str) -> bool:
    """Whether a prefix covers whole parts of an image, so that `a/ray` leaves `a/ray-ml` alone."""
    return image.startswith(prefix) and (prefix[-1] in "/:@" or image[len(prefix) :][:1] in "/:@")


def is_registry(text: str) -> bool:
    """Whether text names a registry alone, such as `registry.example.com:5000`."""
    host, _, port = text.partition(":")
    return "/" not in text and _is_host(host) and (not port or port.isdigit())


def _is_host(part: str) -> bool:
    return "." in part or ":" in part or part == "localhost"
