"""The generated CustomResourceDefinitions."""

from testbed.programs import ROOT
from webhook.policy import crds


def test_the_charts_crds_are_what_the_grammar_gives():
    shipped = (ROOT / "manifests/chart/files/crds.yaml").read_text()
    up_to_date = shipped == crds.as_yaml()
    assert up_to_date, "run: raypolicy schema --crds > manifests/chart/files/crds.yaml"
