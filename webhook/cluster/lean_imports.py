"""Keeps the `kubernetes` package from importing all of itself.

Its top-level modules only import their parts, among them a second client, requests and pydantic. That takes
22 MiB of a replica's 128, and a third of a second of each live command. So they are registered without being
run, and each part loads when it is imported by name. pyproject.toml caps its version for this reason.
"""

import importlib.util
import sys

_PACKAGES = ("kubernetes", "kubernetes.aio", "kubernetes.aio.config", "kubernetes.aio.utils")


def prepare() -> None:
    for name in _PACKAGES:
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
