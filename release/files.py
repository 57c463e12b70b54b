"""Writes the files of a release: the wheel, the chart, plain manifests, a bill of materials and checksums."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from release import project
from testbed import programs

# A registry's host may have a port. A colon anywhere else would start a tag.
_REPOSITORY = re.compile(r"([a-z0-9.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*")


def _run(*command: str | Path) -> None:
    # A compiled wheel would fit only the machine and the Python that built it.
    env = os.environ | {"HATCH_BUILD_HOOK_ENABLE_MYPYC": "0"}
    subprocess.run(command, check=True, cwd=programs.ROOT, env=env, stdout=subprocess.DEVNULL)


def _replace(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    if text.count(old) != 1:
        raise click.ClickException(f"{file.name} should hold {old.strip()!r} once; run scripts/render")
    file.write_text(text.replace(old, new))


def write_wheel(output: Path) -> None:
    _run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={output}")


def write_chart(output: Path, image: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(project.CHART, Path(scratch, "raypolicy"))
        _replace(chart / "values.yaml", "  repository: raypolicy\n", f"  repository: {image}\n")
        _run(programs.find("helm"), "package", chart, "--destination", output)


def write_manifests(output: Path, image: str) -> None:
    # The CRDs have a file of their own, so that `kubectl delete -f install.yaml` deletes no policy.
    shutil.copyfile(project.CHART / "files" / "crds.yaml", output / "crds.yaml")
    file = shutil.copyfile(programs.ROOT / "manifests" / "install.yaml", output / "install.yaml")
    _replace(file, f'image: "raypolicy:{project.version()}"', f'image: "{image}:{project.version()}"')


def write_bill_of_materials(output: Path) -> None:
    # A lock file does not say which package needs which, and the tool would warn of that on every run.
    _run(
        *(sys.executable, "-Wignore::UserWarning", "-m", "cyclonedx_py", "requirements", "requirements.lock"),
        *("--pyproject=pyproject.toml", "--output-reproducible"),
        f"--output-file={output / f'raypolicy-{project.version()}.cdx.json'}",
    )


def write_checksums(output: Path) -> None:
    files = sorted(output.iterdir())
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files]
    (output / "SHA256SUMS").write_text("".join(lines))


@click.command()
@click.option(
    "--image",
    default="raypolicy",
    show_default=True,
    metavar="REPOSITORY",
    help="The image that the chart and the manifests name. Its tag is the version.",
)
@click.option(
    "--output",
    default="dist",
    show_default=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that is new or empty.",
)
def main(image: str, output: Path) -> None:
    """Write the files of a release."""
    if not _REPOSITORY.fullmatch(image):
        raise click.UsageError(
            "--image takes a lower-case repository with no tag, such as example.com/raypolicy"
        )
    if output.exists() and any(output.iterdir()):
        raise click.UsageError(f"{output} is not empty: remove it, or name another folder with --output")
    try:
        programs.install("helm")
        output.mkdir(parents=True, exist_ok=True)
        write_wheel(output)
        write_chart(output, image)
        write_manifests(output, image)
        write_bill_of_materials(output)
        write_checksums(output)
    except (programs.Missing, subprocess.CalledProcessError) as error:
        raise click.ClickException(str(error)) from None
    for file in sorted(output.iterdir()):
        click.echo(file)


if __name__ == "__main__":
    main(prog_name="scripts/release")
