"""The shape of a policy document."""

import functools
from dataclasses import replace

from webhook.documents import names, selectors
from webhook.documents.paths import Json
from webhook.policy import criteria, kuberay, kubernetes, kubernetes_fields, requirements, shapes
from webhook.policy.shapes import (
    BOOLEAN,
    STRING,
    Shape,
    described,
    listed,
    literal,
    one_of,
    record,
    refusing,
    required,
    text,
)
from webhook.schedulers import registry
from webhook.schedulers.contract import Scheduler

API_VERSION = "raypolicy.io/v1"
KIND = "RayPolicy"
TEAM_KIND = "NamespacedRayPolicy"
TARGETS = criteria.TARGETS

NEVER_FIRES = "the API server fills this in before admission, so a default would never apply; use enforce"
_SUSPEND = {"suspend": "no policy suspends or resumes; use kueue to queue a workload"}
_EXEMPTS_ALL = "is empty, so it would exempt everything; say what it exempts, or remove the entry"
_LONGEST_PROSE = 1024
_IN_GROUPS = "put the fields of head and worker groups under groups"


def _exclusion(kind: str, entry: Json) -> str | None:
    if (other := entry.get("kind", kind)) != kind:
        return (
            f"exempts nothing, since this policy sees only {kind}s; "
            f"remove the entry, or write owners: [{other}] for what a {other} owns"
        )
    narrows = (
        selectors.parse(value) if key in ("selector", "namespaceSelector") else value
        for key, value in entry.items()
        if key != "kind"
    )
    return None if any(narrows) else _EXEMPTS_ALL


def _group_exclusion(entry: Json) -> str | None:
    return None if entry else _EXEMPTS_ALL


def unsupported(scheduler: Scheduler, option: str, value: object) -> str | None:
    """Say why a scheduler cannot honour one option of a `scheduler` block."""
    if option == "queue" and not scheduler.queue:
        return f"{scheduler.name} has no queues that we know of; set its own keys under metadata"
    if option == "podGroup" and not scheduler.pod_group:
        return f"{scheduler.name} has no pod groups that we know of; set its own keys under metadata"
    if option == "gang" and value is False and scheduler.always_gangs:
        return f"{scheduler.name} always schedules a Ray cluster as a gang"
    if option == "gang" and value is True and not (scheduler.always_gangs or scheduler.gang):
        return f"{scheduler.name} has no gangs that we know of; set its own keys under groups"
    return None


def _scheduler(block: Json) -> str | None:
    if block.get("name") == "custom" and not block.get("schedulerName"):
        return "custom needs a schedulerName"
    if block.get("gang") is False and block.get("podGroup"):
        return "podGroup contradicts gang: false"
    return None


def _prose(value: str) -> str | None:
    return f"is longer than {_LONGEST_PROSE} characters" if len(value) > _LONGEST_PROSE else None


PROSE = replace(text(names.NOT_EMPTY), rule=_prose)
_SELECT = criteria.block(
    role=described("Which groups. The default is both.", one_of("head", "worker")),
    names=described("Group names, as globs. The head's is headgroup.", criteria.some(STRING)),
    resources=described(
        "The group asks for more than zero of any of these, as globs.", criteria.some(STRING)
    ),
    nodeLabels=described("Its node selector or required affinity names any of these.", criteria.some(STRING)),
    resourceClaims=described("Whether its pod claims devices through DRA.", BOOLEAN),
    multiHost=described("Whether numOfHosts is above 1, as for a TPU slice.", BOOLEAN),
    autoscaling=described("Whether autoscaling ends up on.", BOOLEAN),
)
_SCHEDULER = replace(
    record(
        name=described("The scheduler.", literal(one_of(*registry.NAMES))),
        schedulerName=described("Overrides the name written to pods.", literal(text(names.DNS_SUBDOMAIN))),
        queue=described("The scheduler's queue.", text(names.FILLED_LABEL_VALUE)),
        gang=described("Whether all pods must be placed together. The default is true.", literal(BOOLEAN)),
        priorityClassName=described("The PriorityClass of the gang.", text(names.LABELLED_NAME)),
    ),
    rule=_scheduler,
    description="Hands the pods to a gang scheduler.",
)
_KUEUE = record(
    queue=described("The LocalQueue.", text(names.LABELLED_NAME)),
    priorityClass=described("The WorkloadPriorityClass.", text(names.LABELLED_NAME)),
)
_TIED_VALUE = record(value=required(text(names.LABEL_VALUE)), tolerations=kubernetes.TOLERATIONS)
_TIED_VALUES = replace(
    shapes.mapped(shapes.not_null(replace(_TIED_VALUE, shorthand="value")), names.FILLED_LABEL_VALUE),
    rule=criteria.filled,
)
_TIE = record(
    rayLabel=described("The label that tasks select.", literal(required(text(names.LABEL_KEY)))),
    nodeLabel=described("The label that nodes have.", literal(required(text(names.LABEL_KEY)))),
    values=described(
        "The node's value for each of Ray's. If omitted, they are the same.",
        literal(shapes.not_null(_TIED_VALUES)),
    ),
    tolerations=described("Added to each group that is tied.", kubernetes.TOLERATIONS),
)
_MIRRORS = described(
    "Replaces the start of image references. The longest prefix wins.",
    literal(shapes.mapped(kubernetes.IMAGE, names.IMAGE)),
)
_GROUP = refusing(
    shapes.extended(
        kuberay.GROUP,
        select=described("The groups that this entry is for. The default is all.", literal(_SELECT)),
        exclude=described(
            "Any one entry exempts a group.", literal(listed(replace(_SELECT, rule=_group_exclusion)))
        ),
        rayContainer=described(
            "The first container, whatever its name.",
            refusing(
                shapes.extended(kubernetes.model("V1Container"), name=STRING),
                {"name": "no policy sets a name"},
            ),
        ),
    ),
    {
        **dict.fromkeys(("replicas", "scaleStrategy"), "the author and the autoscaler own this"),
        "groupName": "no policy sets a name; choose groups with select.names",
        **_SUSPEND,
    },
)
_PARENT_SPECS = {
    "RayService": refusing(
        kuberay.SERVICE_SPEC,
        {
            "rayClusterConfig": "a RayCluster policy covers it; narrow that with match.owners: [RayService]",
            **_SUSPEND,
        },
    ),
    "RayCronJob": refusing(
        kuberay.CRON_JOB_SPEC,
        {"jobTemplate": "a RayJob policy covers it; narrow that with match.owners: [RayCronJob]", **_SUSPEND},
    ),
}


def _body(kind: str, section: str) -> Shape:
    def live(shape: Shape, *filled_in: str) -> Shape:
        return refusing(shape, dict.fromkeys(filled_in, NEVER_FIRES)) if section == "defaults" else shape

    if kind == "RayJob":
        embedded = "a RayCluster policy covers a job's cluster; narrow it with match.owners: [RayJob]"
        spec = refusing(
            live(kuberay.JOB_SPEC, "backoffLimit", "submissionMode"),
            {"rayClusterSpec": embedded, "clusterSelector": "no policy picks a job's cluster", **_SUSPEND},
        )
        body = refusing(
            record(metadata=shapes.METADATA, spec=spec),
            dict.fromkeys(("scheduler", "kueue", "groups", "labelSelectors"), embedded),
        )
    elif kind in _PARENT_SPECS:
        return refusing(
            record(metadata=shapes.METADATA, spec=_PARENT_SPECS[kind]),
            dict.fromkeys(
                ("scheduler", "kueue", "groups", "labelSelectors", "imageMirrors"),
                f"a {kind} policy sets only its own fields; a RayCluster policy covers its clusters",
            ),
        )
    elif kind == "Pod":
        filled_in = ("restartPolicy", "dnsPolicy", "terminationGracePeriodSeconds", "enableServiceLinks")
        spec = live(kuberay.POD_SPEC, *filled_in, "serviceAccountName", "serviceAccount")
        group = described("The group that the pod joins.", text(names.FILLED_LABEL_VALUE))
        body = record(
            metadata=kubernetes_fields.POD_METADATA,
            spec=spec,
            scheduler=shapes.extended(_SCHEDULER, podGroup=group),
        )
    else:
        body = record(
            metadata=described("The object's labels and annotations.", shapes.METADATA),
            spec=refusing(
                described(
                    "Fields of the object's own spec, as `kubectl explain` has them.", kuberay.CLUSTER_SPEC
                ),
                {"headGroupSpec": _IN_GROUPS, "workerGroupSpecs": _IN_GROUPS, **_SUSPEND},
            ),
            scheduler=refusing(
                _SCHEDULER, {"podGroup": "each cluster is a group of its own; this is for Pods"}
            ),
            kueue=described("Queues the workload with Kueue.", _KUEUE),
            groups=described(
                "Fields of the head and the worker groups.",
                replace(listed(live(_GROUP, "minReplicas", "numOfHosts", "priority")), entries=True),
            ),
            labelSelectors=described("Ties a Ray label to a node label, in both directions.", listed(_TIE)),
        )
    if section == "defaults":
        return refusing(
            body, {"imageMirrors": "a mirror replaces the author's image, so it belongs in enforce"}
        )
    return shapes.extended(body, imageMirrors=_MIRRORS)


def team_policy(kind: str) -> Shape:
    """Return the shape of a team's policy, which has a namespace and otherwise is the same."""
    shape = policy(kind)
    metadata = shapes.extended(shape.fields["metadata"], namespace=required(text(names.DNS_LABEL)))
    return shapes.extended(shape, kind=required(one_of(TEAM_KIND)), metadata=metadata)


@functools.cache
def policy(kind: str) -> Shape:
    """Return the shape of a policy whose `match.kind` is this."""
    exclusion = replace(criteria.MATCH, rule=functools.partial(_exclusion, kind))
    return record(
        apiVersion=required(one_of(API_VERSION)),
        kind=required(one_of(KIND)),
        metadata=required(
            record(
                name=required(text(names.LABELLED_NAME)), labels=shapes.LABELS, annotations=shapes.ANNOTATIONS
            )
        ),
        spec=required(
            record(
                description=described("What the policy is for. Denials quote it.", PROSE),
                contact=described("Whom to ask about it. Denials quote it.", PROSE),
                priority=described(
                    "Per field, the higher priority wins, then the later name.", shapes.INTEGER
                ),
                mode=described("Audit changes nothing and reports what would.", one_of("Apply", "Audit")),
                skippable=described("Whether raypolicy.io/skip drops the defaults.", BOOLEAN),
                match=described("Every given key must hold.", criteria.MATCH),
                exclude=described("Any one entry exempts.", listed(exclusion)),
                defaults=described(
                    "Fills what the author left out.", replace(_body(kind, "defaults"), section="defaults")
                ),
                enforce=described(
                    "Overrides the author.", replace(_body(kind, "enforce"), section="enforce")
                ),
                require=described("Denies an object that does not meet it.", requirements.SHAPE),
                warn=described("Warns about an object that does not meet it.", requirements.SHAPE),
            )
        ),
    )
