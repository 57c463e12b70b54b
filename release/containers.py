"""Builds the image and starts containers of it, with Docker, Podman or buildah."""

import contextlib
import json
import secrets
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from testbed import programs

TOOLS = ("docker", "podman", "buildah")


@dataclass(frozen=True)
class Container:
    """What a container is given. Each has the image's own user, a read-only root and the host's network."""

    image: str
    env: Mapping[str, str]
    read_only_mounts: Mapping[str, Path]
    writable_mounts: Mapping[str, Path]


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build(tool: str, image: str, base: str | None) -> None:
    options = ["--build-arg", f"BASE={base}"] if base else []
    subprocess.run([tool, "build", "--tag", image, *options, programs.ROOT], check=True)


def command(
    tool: str, container: Container, arguments: Sequence[str], program: str | None = None
) -> contextlib.AbstractContextManager[list[str]]:
    """Gives the command that runs the image's entrypoint, or else `program`, and cleans up after it."""
    name = f"raypolicy-{secrets.token_hex(4)}"
    if tool == "buildah":
        return _chroot_command(name, container, arguments, program)
    return _run_command(tool, name, container, arguments, program)


@contextlib.contextmanager
def _run_command(
    tool: str, name: str, container: Container, arguments: Sequence[str], program: str | None
) -> Iterator[list[str]]:
    options = [
        *(f"--name={name}", "--read-only", "--network=host", "--cap-drop=all"),
        *(f"--env={key}={value}" for key, value in container.env.items()),
        *(f"--volume={source}:{path}:ro,z" for path, source in container.read_only_mounts.items()),
        *(f"--volume={source}:{path}:z" for path, source in container.writable_mounts.items()),
        *([f"--entrypoint={program}"] if program else []),
    ]
    try:
        yield [tool, "run", *options, container.image, *arguments]
    finally:
        _output(tool, "rm", "--force", name)


@contextlib.contextmanager
def _chroot_command(
    name: str, container: Container, arguments: Sequence[str], program: str | None
) -> Iterator[list[str]]:
    """`buildah run` cannot give a read-only root, so the image is entered from a new mount namespace."""
    _output("buildah", "from", "--pull-never", f"--name={name}", container.image)
    try:
        config = json.loads(_output("buildah", "inspect", name))["OCIv1"]["config"]
        root = _output("buildah", "mount", name)
        mounts = [
            ("bind,ro", root, "/"),
            *(("rbind", path, path) for path in ("/dev", "/proc")),
            *(("bind,ro", str(source), path) for path, source in container.read_only_mounts.items()),
            *(("bind", str(source), path) for path, source in container.writable_mounts.items()),
        ]
        steps = []
        for options, source, path in mounts:
            # Resolved inside the image, where a link such as /var/run leads to the image's own /run.
            target = Path(root + _output("chroot", root, "realpath", "--canonicalize-missing", path))
            target.mkdir(parents=True, exist_ok=True)
            steps.append(["mount", "--options", options, source, str(target)])
        env = [*config["Env"], *(f"{key}={value}" for key, value in container.env.items())]
        enter = ["chroot", f"--userspec={config['User']}", "--groups=", root, "env", "-i", *env]
        steps.append(["exec", *enter, *([program] if program else config["Entrypoint"]), *arguments])
        yield ["unshare", "--mount", "sh", "-c", " && ".join(map(shlex.join, steps))]
    finally:
        _output("buildah", "rm", name)
