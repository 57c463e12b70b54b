import subprocess

import yaml
from click.testing import CliRunner

from testbed import webhooks
from tests.builders import policy
from webhook.cli.main import main
from webhook.policy import loader

LABELLING = "defaults: {metadata: {labels: {a: '${namespace}'}}}"


def bundle(*arguments):
    return CliRunner().invoke(main, ["bundle", *map(str, arguments)])


def test_a_folder_becomes_helm_values_that_load_as_the_folder_does(tmp_path, program):
    for team, encoding in (("a b", "utf-16"), ("c", "utf-8-sig")):
        (tmp_path / team).mkdir()
        (tmp_path / team / "p.yaml").write_text(yaml.safe_dump(policy(LABELLING, team[0])), encoding)
        (tmp_path / team / "p.test.yaml").write_text("- name: a case")
    command = [program("helm"), "template", webhooks.MANIFESTS / "chart", "--values=-"]
    command += ["--set=policies.shipped=false", "--show-only=templates/policies.yaml"]
    rendered = subprocess.run(command, input=bundle("-o", "helm", tmp_path).stdout_bytes, capture_output=True)
    loaded = loader.parse(loader.config_map_files(yaml.safe_load(rendered.stdout)))
    assert loaded.revision == loader.load([tmp_path]).revision


def test_a_file_that_cannot_be_read_prints_nothing_to_apply(tmp_path):
    (tmp_path / "good.yaml").write_text(yaml.safe_dump(policy(LABELLING)))
    (tmp_path / "torn.yaml").write_text("spec: [")
    result = bundle(tmp_path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "torn.yaml:1" in result.stderr


def test_an_empty_folder_is_an_error(tmp_path):
    assert "there is no policy" in bundle(tmp_path).stderr


def test_another_kind_of_object_is_not_handed_to_kubectl(tmp_path):
    (tmp_path / "good.yaml").write_text(yaml.safe_dump(policy(LABELLING)))
    (tmp_path / "other.yaml").write_text("{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: a}}")
    result = bundle(tmp_path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "other.yaml:1: kind must be one of RayPolicy" in result.stderr
