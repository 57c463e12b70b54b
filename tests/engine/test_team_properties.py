"""Over seeded random policies and clusters, a team's policy loosens nothing and reaches no other team."""

import random

import pytest

from tests.builders import RECORD, admit, changed, cluster, data, engine, group, policy, team_policy

# The platform's defaults are none of the values that its own limits select by.
PLATFORM_DEFAULTS = [
    "groups: [{maxReplicas: %d}]",
    "groups: [{rayContainer: {env: [{name: A, value: 'platform-%d'}]}}]",
    "scheduler: {name: volcano, queue: default-%d}",
]
LIMITS = [
    "groups: [{maxReplicas: {atMost: %d}}]",
    "groups: [{maxReplicas: {atLeast: %d}}]",
    "groups: [{select: {resources: [nvidia.com/gpu]}, maxReplicas: {atMost: %d}}]",
    "groups: [{select: {nodeLabels: [pool]}, rayContainer: {env: [{name: A, value: 'pooled-%d'}]}}]",
    "groups: [{exclude: [{nodeLabels: [pool]}], template: {spec: {hostname: h%d}}}]",
    "groups: [{rayContainer: {resources: {limits: {cpu: {atMost: %d}}}}}]",
    "groups: [{rayContainer: {resources: {limits: {nvidia.com/gpu: {atMost: %d}}}}}]",
    "groups: [{template: {spec: {containers: [{name: '*', resources: {limits: {cpu: {atMost: %d}}}}]}}}]",
    "groups: [{template: {metadata: {labels: {cost: c%d}}}}]",
    "groups: [{template: {spec: {tolerations: [{key: t, operator: Exists, effect: NoExecute, "
    "tolerationSeconds: %d}]}}}]",
    "groups: [{template: {spec: {tolerations: [{key: t, absent: true}]}}, rayStartParams: {node-name: n%d}}]",
    "groups: [{template: {spec: {containers: [{name: log, absent: true}], subdomain: s%d}}}]",
    "groups: [{template: {spec: {nodeSelector: {absent: true}}}, labels: {bare: b%d}}]",
    "groups: [{rayContainer: {securityContext: {runAsUser: %d, capabilities: {drop: [ALL]}}}}]",
    "groups: [{rayContainer: {securityContext: {runAsGroup: %d, capabilities: {add: {absent: true}}}}}]",
    "groups: [{rayContainer: {envFrom: [{secretRef: {name: platform-%d}}]}}]",
    "imageMirrors: {docker.io/: m%d.io/}",
    "imageMirrors: {'*/': m%d.io/}",
    "scheduler: {name: volcano, queue: fixed-%d}",
    "scheduler: {queue: fixed-%d}",
    "kueue: {queue: fixed-%d}",
]
MATCHES = [{}, {}, {"selector": {"matchLabels": {"tier": "t1"}}}, {"rayVersion": "<2.53"}]
TEAM_VALUES = [
    "metadata: {labels: {tier: t%d}}",
    "metadata: {labels: {kueue.x-k8s.io/queue-name: own-%d}}",
    "groups: [{maxReplicas: 1%d}]",
    "groups: [{labels: {cost: own-%d}}]",
    "groups: [{select: {role: worker}, rayContainer: {resources: {limits: {nvidia.com/gpu: %d}}}}]",
    "groups: [{rayContainer: {resources: {limits: {cpu: 1%d}}}}]",
    "groups: [{rayContainer: {env: [{name: A, value: 'team-%d'}], image: 'rayproject/ray:2.52.0'}}]",
    "groups: [{template: {spec: {nodeSelector: {pool: p%d}}}}]",
    "groups: [{template: {spec: {containers: [{name: log, image: 'log:%d'}]}}}]",
    "groups: [{template: {spec: {schedulerName: volcano, priorityClassName: p%d}}}]",
    "labelSelectors: [{rayLabel: zone, nodeLabel: pool, tolerations: [{key: t, operator: Exists, "
    "effect: NoExecute, tolerationSeconds: 9%d}]}]",
    "groups: [{rayContainer: {securityContext: {runAsUser: 1%d, capabilities: {add: [NET_ADMIN]}}}}]",
    "groups: [{rayContainer: {envFrom: [{secretRef: {name: own-%d}}]}}]",
    "scheduler: {name: yunikorn, queue: own-%d}",
    "scheduler: {name: volcano, queue: own-%d, gang: false}",
    "scheduler: {schedulerName: own-%d}",
    "kueue: {queue: own-%d}",
]
TEAM_LIMITS = [
    *TEAM_VALUES,
    "groups: [{maxReplicas: {atMost: 1%d}}]",
    "groups: [{maxReplicas: {atLeast: 1%d}}]",
    "groups: [{rayContainer: {resources: {limits: {cpu: {atLeast: 1%d}}}}}]",
    "groups: [{rayContainer: {resources: {absent: true}}, labels: {own: o%d}}]",
    "groups: [{rayContainer: {resources: {limits: {cpu: {absent: true}}}}, labels: {own: o%d}}]",
    "groups: [{rayContainer: {securityContext: {absent: true}, envFrom: {absent: true}}, labels: {a: o%d}}]",
    "groups: [{rayContainer: {env: [{name: A, absent: true}]}, labels: {own: o%d}}]",
    "groups: [{template: {spec: {tolerations: {absent: true}, hostname: {absent: true}}}, "
    "labels: {own: o%d}}]",
    "groups: [{template: {metadata: {absent: true}}, labels: {own: o%d}}]",
    "groups: [{template: {spec: {schedulerName: {absent: true}}}, labels: {own: o%d}}]",
    "metadata: {labels: {kueue.x-k8s.io/queue-name: {absent: true}}, annotations: {own: o%d}}",
    "imageMirrors: {'*/': team%d.io/}",
    "imageMirrors: {docker.io/rayproject/: team%d.io/}",
    "imageMirrors: {m%d.io/: team.io/, quay.io/: docker.io/}",
]
AUTHOR_VALUES = [
    "maxReplicas: 2%d",
    "labels: {zone: z%d}",
    "template: {spec: {nodeSelector: {pool: p%d}}}",
    "template: {spec: {containers: {0: {resources: {limits: {cpu: '2%d'}}}}}}",
    "template: {spec: {containers: {0: {image: 'quay.io/own/ray:2.5%d.0'}}}}",
]


def some(rng, parts, least, most):
    return [data(part % rng.randint(1, 3)) for part in rng.sample(parts, rng.randint(least, most))]


def policies(rng):
    """Return the platform's defaults, its limits, and a team's policies."""

    def made(make, section, bodies, matches=({},)):
        return [
            make(
                {section: body, "match": rng.choice(matches)}, f"{section}{n}", priority=rng.choice([0, 1000])
            )
            for n, body in enumerate(bodies)
        ]

    teams = made(team_policy, "defaults", some(rng, TEAM_VALUES, 0, 4))
    teams += made(team_policy, "enforce", some(rng, TEAM_LIMITS, 1, 3), [{}, {"namespaces": ["*"]}])
    defaults = made(policy, "defaults", some(rng, PLATFORM_DEFAULTS, 0, 2))
    return defaults, made(policy, "enforce", some(rng, LIMITS, 2, 5), MATCHES), teams


def manifest(rng):
    groups = []
    for name in rng.sample("ab", rng.randint(1, 2)):
        groups.append(group(name))
        for change in some(rng, AUTHOR_VALUES, 0, 3):
            groups[-1] = changed(groups[-1], change)
    return cluster(*groups)


def within(limits, stored):
    """Whether the platform's limits would leave this cluster as it is, had an author written it."""
    written = changed(stored, {"metadata": {"annotations": {RECORD: None}}})
    result = admit(limits, written)
    labels = (each["metadata"].get("labels") for each in (result.object, written))
    return not result.denial and result.object["spec"] == written["spec"] and next(labels) == next(labels)


@pytest.mark.parametrize("seed", range(250))
def test_a_team_loosens_nothing_inside_its_namespace(seed):
    rng = random.Random(seed)
    defaults, enforced, teams = policies(rng)
    limits, alone, together = (
        engine(*enforced),
        engine(*defaults, *enforced),
        engine(*defaults, *enforced, *teams),
    )
    with_teams = without = None
    for _ in range(3):  # A create, and two edits.
        written = manifest(rng)
        result, baseline = admit(together, written, with_teams), admit(alone, written, without)
        if result.denial or baseline.denial or not within(limits, baseline.object):
            return
        with_teams, without = result.object, baseline.object
        assert within(limits, with_teams)


@pytest.mark.parametrize("seed", range(40))
def test_a_team_changes_nothing_outside_its_namespace(seed):
    rng = random.Random(seed)
    defaults, enforced, teams = policies(rng)
    written = changed(manifest(rng), {"metadata": {"namespace": "vision"}})
    alone, together = engine(*defaults, *enforced), engine(*defaults, *enforced, *teams)
    assert admit(together, written, namespace="vision") == admit(alone, written, namespace="vision")
