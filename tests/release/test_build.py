"""The tests run on the build that they are meant for: scripts/test-compiled runs this file too."""

import os
import re
import tomllib
from pathlib import Path

import webhook
from testbed import programs


def test_extension_modules_are_loaded_from_the_compiled_build_alone():
    extensions = list(Path(webhook.__file__).parent.rglob("*.so"))
    assert bool(extensions) == (os.environ.get("HATCH_BUILD_HOOK_ENABLE_MYPYC") == "1")


def test_compiling_leaves_no_extension_module_in_the_checkout():
    assert [*programs.ROOT.glob("*.so"), *programs.ROOT.glob("webhook/**/*.so")] == []


def test_compiled_modules_avoid_what_mypyc_gets_wrong():
    """CONTRIBUTING.md says what each of these would do."""
    project = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())
    listed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["mypyc"]["include"]
    places = [programs.ROOT / each.lstrip("/") for each in listed]
    files = [file for place in places for file in (place.rglob("*.py") if place.is_dir() else [place])]
    avoided = re.compile(r"self\.\w+: Final|cached_property")
    assert files
    assert [file.name for file in files if avoided.search(file.read_text())] == []
