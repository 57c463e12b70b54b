"""The tests run on the build that they are meant for: scripts/test-compiled runs this file too."""

import os
from pathlib import Path

import webhook
from testbed import programs


def test_extension_modules_are_loaded_from_the_compiled_build_alone():
    extensions = list(Path(webhook.__file__).parent.rglob("*.so"))
    assert bool(extensions) == (os.environ.get("HATCH_BUILD_HOOK_ENABLE_MYPYC") == "1")


def test_compiling_leaves_no_extension_module_in_the_checkout():
    assert [*programs.ROOT.glob("*.so"), *programs.ROOT.glob("webhook/**/*.so")] == []
