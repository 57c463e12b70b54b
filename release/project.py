"""What the release's commands need to know of the checkout."""

import tomllib

from testbed import programs

CHART = programs.ROOT / "manifests" / "chart"


def version() -> str:
    return str(tomllib.loads((programs.ROOT / "pyproject.toml").read_text())["project"]["version"])


if __name__ == "__main__":
    print(version())
