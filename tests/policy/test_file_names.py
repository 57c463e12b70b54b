"""No policy is passed over in silence for the name of its file."""

import pytest
from click.testing import CliRunner

from testbed import processes
from tests.policy.test_loader import text
from tests.server import harness
from webhook.cli.validate import validate
from webhook.policy import loader

POLICY = text("defaults: {metadata: {labels: {a: b}}}", "limits")


@pytest.mark.parametrize("name", ["LIMITS.YAML", "limits.Yml", "limits.txt.yaml"])
def test_the_case_of_a_suffix_does_not_matter(tmp_path, name):
    (tmp_path / name).write_text(POLICY)
    (tmp_path / "LIMITS.TEST.YAML").write_text("- name: a case")
    assert [policy.name for policy in loader.load([tmp_path]).policies] == ["limits"]
    assert loader.misnamed([tmp_path]) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "name", ["limits", "limits.yaml.txt", "limits.yaml~", "limits.yam", ".limits.yaml", "load.test.yaml"]
)
def test_a_policy_under_another_name_is_reported_and_not_read(tmp_path, name, encoding):
    (tmp_path / name).write_text(POLICY, encoding)
    assert loader.load([tmp_path]).policies == ()
    assert [problem.file for problem in loader.misnamed([tmp_path])] == [str(tmp_path / name)]
    assert loader.misnamed([tmp_path, tmp_path / name]) == []


def test_other_files_are_not_reported(tmp_path):
    (tmp_path / "README.md").write_text(f"```yaml\n{POLICY}```")
    for name in ("limits.yaml", "limits.yaml.bak", "limits.yaml~"):
        (tmp_path / name).write_text(POLICY)
    (tmp_path / "OWNERS").write_text("approvers: [platform]\n# apiVersion: raypolicy.io/v1")
    (tmp_path / ".limits.yaml.swp").write_bytes(b"b0VIM\0\0" + POLICY.encode())
    (tmp_path / ".#limits.yaml").symlink_to("nowhere")
    assert loader.misnamed([tmp_path]) == []


def test_validate_warns_once_and_fails_if_strict(tmp_path):
    (tmp_path / "a.yaml").write_text(text("defaults: {metadata: {labels: {c: d}}}"))
    (tmp_path / "limits.yaml.txt").write_text(POLICY)
    result = CliRunner().invoke(validate, ["--strict", str(tmp_path)])
    assert result.exit_code == 1
    assert result.output.count("limits.yaml.txt: holds a policy, but is not read") == 1
    assert "1 policy is valid, with 1 warning" in result.output


def test_a_running_server_reports_a_misnamed_file_and_loads_one_in_capitals(tmp_path):
    with harness.Standalone(tmp_path) as server:
        files = {"NEW.YAML": harness.stamping("upper", tier="loud"), "limits": POLICY}
        harness.mount(server.policies, files)
        processes.wait_for(lambda: server.labels() == {"tier": "loud"}, "the reload")
        processes.wait_for(lambda: harness.entries(server, "some policy files are not read"), "the warning")
        (entry,) = harness.entries(server, "some policy files are not read")
    assert [problem.partition(":")[0] for problem in entry["problems"]] == [str(server.policies / "limits")]
