"""Which names and amounts Kubernetes takes for a container's resources."""

from webhook.documents import quantities

STANDARD = ("cpu", "memory", "ephemeral-storage")
HUGE_PAGES = "hugepages-"


def is_extended(name: str) -> bool:
    """Whether a resource is a device's or another add-on's, such as nvidia.com/gpu."""
    return "/" in name and "kubernetes.io/" not in name


def is_exact(name: str) -> bool:
    """Whether a resource cannot be overcommitted, so that its request must equal its limit."""
    return is_extended(name) or name.startswith(HUGE_PAGES)


def page_size(name: str) -> int | None:
    """Return the bytes in one page of a resource such as hugepages-2Mi, or None for any other name."""
    size = quantities.parse(name.removeprefix(HUGE_PAGES)) if name.startswith(HUGE_PAGES) else None
    return size if isinstance(size, int) and size > 0 else None
