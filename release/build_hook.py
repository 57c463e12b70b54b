"""A Hatch build hook that keeps the compiled build's extension modules out of the checkout."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RemoveExtensions(BuildHookInterface):
    """hatch-mypyc compiles beside the source, where Python would go on importing the result after an edit."""

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        root = Path(self.root)
        for extension in [*root.glob("*__mypyc.*.so"), *root.glob("webhook/**/*.so")]:
            extension.unlink()
