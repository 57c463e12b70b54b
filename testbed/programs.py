"""Finds etcd, kube-apiserver and their companions, or installs them from conda-forge."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / ".tools"

PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client=1.34",
    "helm": "kubernetes-helm",
    "opa": "opa",
    "prometheus": "prometheus",
    "actionlint": "actionlint",
    "shellcheck": "shellcheck",
}
CONTROL_PLANE = ("etcd", "kube-apiserver", "kubectl")


class Missing(Exception):
    """Programs that are needed and not here; the message says how to get them."""

    def __init__(self, names: Iterable[str]) -> None:
        listed = list(names)
        super().__init__(
            f"{', '.join(listed)} not found in $KUBEBUILDER_ASSETS, on the PATH or in .tools/bin. With "
            f"micromamba, mamba or conda on the PATH, `python -m testbed.programs {' '.join(listed)}` "
            "installs what is missing from conda-forge."
        )


def _locate(name: str) -> str | None:
    places = (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(PREFIX / "bin"))
    return shutil.which(name, path=os.pathsep.join(filter(None, places)))


def find(name: str) -> str:
    """The path of a program that is already here."""
    path = _locate(name)
    if path is None:
        raise Missing([name])
    return path


def install(*names: str) -> None:
    """Installs into .tools/ whichever of these programs are not here yet."""
    absent = [name for name in names if _locate(name) is None]
    if not absent:
        return
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise Missing(absent)
    print(f"Installing {', '.join(absent)} from conda-forge into {PREFIX}", file=sys.stderr)
    verb = "install" if (PREFIX / "conda-meta").is_dir() else "create"
    options = ["--yes", "--quiet", "--prefix", str(PREFIX), "--override-channels", "--channel", "conda-forge"]
    packages = sorted({PACKAGES[name] for name in absent})
    if subprocess.run([installer, verb, *options, *packages], stdout=sys.stderr).returncode:
        raise Missing(absent)


if __name__ == "__main__":
    wanted = sys.argv[1:] or CONTROL_PLANE
    if not set(wanted) <= PACKAGES.keys():
        sys.exit(f"usage: python -m testbed.programs [{' | '.join(PACKAGES)}]...")
    try:
        install(*wanted)
    except Missing as error:
        sys.exit(str(error))
