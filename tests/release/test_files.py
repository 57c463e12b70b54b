"""The files of a release, used as someone who has only those would use them."""

import hashlib
import json
import re
import subprocess
import zipfile

import pytest
import yaml
from click.testing import CliRunner
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from release import files, project
from testbed import api, crds, programs, webhooks

IMAGE = "registry.example.com:5000/platform/raypolicy"
VERSION = project.version()


@pytest.fixture(scope="module")
def dist(program, tmp_path_factory):
    program("helm")
    folder = tmp_path_factory.mktemp("release") / "dist"
    # The wheel must be portable even where the caller asks for compiled builds.
    runner = CliRunner(env={"HATCH_BUILD_HOOK_ENABLE_MYPYC": "1"})
    result = runner.invoke(files.main, [f"--image={IMAGE}", f"--output={folder}"])
    assert result.exit_code == 0, result.output
    return folder


def test_every_file_has_its_checksum(dist):
    sums = dict(reversed(line.split("  ")) for line in (dist / "SHA256SUMS").read_text().splitlines())
    names = [
        "crds.yaml",
        "install.yaml",
        *(f"raypolicy-{VERSION}{end}" for end in ("-py3-none-any.whl", ".cdx.json", ".tgz")),
    ]
    assert sums == {name: hashlib.sha256((dist / name).read_bytes()).hexdigest() for name in names}
    assert {file.name for file in dist.iterdir()} == {*names, "SHA256SUMS"}


def test_the_wheel_holds_the_whole_package_and_nothing_else(dist):
    with zipfile.ZipFile(dist / f"raypolicy-{VERSION}-py3-none-any.whl") as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    source = [file for file in programs.ROOT.glob("webhook/**/*.*") if "__pycache__" not in file.parts]
    assert packed == {str(file.relative_to(programs.ROOT)) for file in source}


def test_the_chart_and_the_manifests_install_the_same_objects_with_the_named_image(dist, program):
    command = [program("helm"), "template", "raypolicy", dist / f"raypolicy-{VERSION}.tgz"]
    flags = [f"--namespace={webhooks.NAMESPACE}", "--set=createNamespace=true"]
    rendered = subprocess.run([*command, *flags], check=True, capture_output=True).stdout
    plain = crds.read(dist / "crds.yaml") + crds.read(dist / "install.yaml")
    from_chart = filter(None, yaml.load_all(rendered, yaml.CSafeLoader))
    assert sorted(from_chart, key=api.path_of) == sorted(plain, key=api.path_of)
    deployment = next(each for each in plain if each["kind"] == "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"{IMAGE}:{VERSION}"


def test_the_bill_of_materials_is_valid_and_lists_what_the_image_installs(dist):
    text = (dist / f"raypolicy-{VERSION}.cdx.json").read_text()
    bill = json.loads(text)
    assert JsonStrictValidator(SchemaVersion.from_version(bill["specVersion"])).validate_str(text) is None
    pins = re.findall(r"^(\S+)==(\S+)", (programs.ROOT / "requirements.lock").read_text(), re.MULTILINE)
    assert {(each["name"], each["version"]) for each in bill["components"]} == set(pins)
    assert bill["metadata"]["component"]["version"] == VERSION


@pytest.mark.parametrize(
    "image", ["example.com/raypolicy:1", "raypolicy:1", "ghcr.io/Org/raypolicy", "a b", ""]
)
def test_an_image_that_is_not_a_repository_is_refused(image, tmp_path):
    result = CliRunner().invoke(files.main, [f"--image={image}", f"--output={tmp_path}"])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "repository with no tag" in result.output


def test_an_earlier_release_is_not_overwritten(tmp_path):
    (tmp_path / "install.yaml").write_text("earlier")
    result = CliRunner().invoke(files.main, [f"--output={tmp_path}"])
    assert "is not empty" in result.output
    assert (tmp_path / "install.yaml").read_text() == "earlier"


def test_the_changelog_starts_with_this_version():
    headings = re.findall(r"^## (.*)", (programs.ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert headings[0] == VERSION


def test_the_workflow_passes_actionlint(program):
    workflows = list(programs.ROOT.glob(".github/workflows/*.yaml"))
    command = [program("actionlint"), f"-shellcheck={program('shellcheck')}", *workflows]
    result = subprocess.run(command, capture_output=True, text=True)
    assert workflows and result.returncode == 0, result.stdout + result.stderr
