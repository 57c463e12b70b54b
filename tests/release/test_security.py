"""SECURITY.md accounts for every right that the install grants."""

import itertools
import re

from testbed import programs, webhooks


def granted():
    roles = [each for each in webhooks.plain_install() if each["kind"] in ("Role", "ClusterRole")]
    return {
        (f"{resource}.{group}".rstrip("."), verb)
        for role in roles
        if role["metadata"]["name"] == "raypolicy"
        for rule in role["rules"]
        for resource, group, verb in itertools.product(rule["resources"], rule["apiGroups"], rule["verbs"])
    }


def documented():
    section = (programs.ROOT / "SECURITY.md").read_text().partition("\n## Rights\n")[2]
    rows = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]
    return {
        right
        for resources, verbs in rows
        for right in itertools.product(re.findall("`(.+?)`", resources), re.findall(r"\w+", verbs))
    }


def test_the_table_of_rights_is_what_the_install_grants():
    assert granted() - documented() == set(), "add these to SECURITY.md, and say what they are for"
    assert documented() - granted() == set(), "the chart no longer grants these"
