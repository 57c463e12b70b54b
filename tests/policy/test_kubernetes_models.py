import json
from importlib import resources

from release import kubernetes_models


def test_the_table_of_fields_is_what_the_installed_client_gives():
    stored = resources.files("webhook.policy").joinpath("kubernetes_models.json").read_bytes()
    assert json.loads(stored) == kubernetes_models.table(), "write it again with release/kubernetes_models.py"
