import os

import pytest

from webhook.documents.frozen import Frozen


@pytest.fixture(autouse=True)
def frozen_values_refuse_changes(monkeypatch):
    """The product does not pay for this check, and a compiled class cannot be patched."""

    def set_once(value, name, new):
        assert name not in vars(value), f"{type(value).__name__}.{name} was changed"
        object.__setattr__(value, name, new)

    if not os.environ.get("HATCH_BUILD_HOOK_ENABLE_MYPYC"):
        monkeypatch.setattr(Frozen, "__setattr__", set_once, raising=False)
