"""The shape of a policy document."""

import functools
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from webhook.documents import names, selectors
from webhook.documents.paths import Json
from webhook.policy import kuberay, kubernetes, shapes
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
TARGETS = ("RayCluster", "Pod", "RayJob")

_OWNERS = ("RayCluster", "RayJob", "RayService", "RayCronJob", "Job", "None")
NEVER_FIRES = "the API server fills this in before admission, so a default would never apply; use enforce"
_SUSPEND = {"suspend": "no policy suspends or resumes; use kueue to queue a workload"}
_EXEMPTS_ALL = "is empty, so it would exempt everything; say what it exempts, or remove the entry"
_IN_GROUPS = "put the fields of head and worker groups under groups"


def _versions(specifier: str) -> str | None:
    try:
        clauses = len(SpecifierSet(specifier))
    except InvalidSpecifier:
        clauses = 0
    return None if clauses else 'must be a version range such as ">=2.51,!=2.55.*"'


def _owner(kind: str) -> str | None:
    meant = [owner for owner in _OWNERS if owner != kind and owner.lower() == kind.lower()]
    return f"did you mean {meant[0]}?" if meant else None


def _filled(value: object) -> str | None:
    return None if value else "is empty; fill it in or leave it out"


def _some(item: Shape) -> Shape:
    return replace(listed(replace(item, format=item.format or names.NOT_EMPTY)), rule=_filled)


def _criteria(**fields: Shape) -> Shape:
    """Return the shape of a block that picks objects or groups, and picks more with each key left out."""
    return record(**{key: shapes.not_null(shape) for key, shape in fields.items()})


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


_MATCH = _criteria(
    kind=described("The kind of object. The default is RayCluster.", one_of(*TARGETS)),
    namespaces=described("Namespace names, as globs.", _some(STRING)),
    namespaceSelector=described("Selects by the namespace's labels.", kubernetes.LABEL_SELECTOR),
    selector=described("Selects by the object's labels.", kubernetes.LABEL_SELECTOR),
    owners=described("Kinds of the controlling owner, or None.", _some(replace(STRING, rule=_owner))),
    rayVersion=described("A PEP 440 range. An unknown version is in none.", replace(STRING, rule=_versions)),
    conditions=described("CEL over object, namespaceObject and request.", listed(STRING)),
)
_SELECT = _criteria(
    role=one_of("head", "worker"),
    names=described("Group names, as globs. The head's is headgroup.", _some(STRING)),
    resources=described("The group asks for more than zero of any of these.", _some(STRING)),
    nodeLabels=described("Its node selector or required affinity names any of these.", _some(STRING)),
    autoscaling=described("Whether autoscaling ends up on.", BOOLEAN),
)
_SCHEDULER = replace(
    record(
        name=literal(one_of(*registry.NAMES)),
        schedulerName=described("Overrides the name written to pods.", literal(text(names.DNS_SUBDOMAIN))),
        queue=text(names.FILLED_LABEL_VALUE),
        gang=described("Whether all pods must be placed together. The default is true.", literal(BOOLEAN)),
        priorityClassName=text(names.LABELLED_NAME),
    ),
    rule=_scheduler,
)
_KUEUE = record(queue=text(names.LABELLED_NAME), priorityClass=text(names.LABELLED_NAME))
_TIED_VALUE = record(value=required(text(names.LABEL_VALUE)), tolerations=kubernetes.TOLERATIONS)
_TIED_VALUES = replace(
    shapes.mapped(shapes.not_null(replace(_TIED_VALUE, shorthand="value")), names.FILLED_LABEL_VALUE),
    rule=_filled,
)
_TIE = record(
    rayLabel=literal(required(text(names.LABEL_KEY))),
    nodeLabel=literal(required(text(names.LABEL_KEY))),
    values=described(
        "The node's value for each of Ray's. If omitted, they are the same.",
        literal(shapes.not_null(_TIED_VALUES)),
    ),
    tolerations=kubernetes.TOLERATIONS,
)
_MIRRORS = described(
    "Replaces the start of image references. The longest prefix wins.",
    literal(shapes.mapped(kubernetes.IMAGE, names.IMAGE)),
)
_GROUP = refusing(
    shapes.extended(
        kuberay.GROUP,
        select=literal(_SELECT),
        exclude=literal(listed(replace(_SELECT, rule=_group_exclusion))),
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
    elif kind == "Pod":
        filled_in = ("restartPolicy", "dnsPolicy", "terminationGracePeriodSeconds", "enableServiceLinks")
        spec = refusing(
            live(kuberay.POD_SPEC, *filled_in, "serviceAccountName", "serviceAccount"),
            dict.fromkeys(
                ("priority", "preemptionPolicy"), "the API server derives this; set priorityClassName"
            ),
        )
        group = described("The group that the pod joins.", text(names.FILLED_LABEL_VALUE))
        body = record(
            metadata=shapes.METADATA, spec=spec, scheduler=shapes.extended(_SCHEDULER, podGroup=group)
        )
    else:
        body = record(
            metadata=shapes.METADATA,
            spec=refusing(
                kuberay.CLUSTER_SPEC,
                {"headGroupSpec": _IN_GROUPS, "workerGroupSpecs": _IN_GROUPS, **_SUSPEND},
            ),
            scheduler=refusing(
                _SCHEDULER, {"podGroup": "each cluster is a group of its own; this is for Pods"}
            ),
            kueue=_KUEUE,
            groups=replace(listed(live(_GROUP, "minReplicas", "numOfHosts", "priority")), entries=True),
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
    exclusion = replace(_MATCH, rule=functools.partial(_exclusion, kind))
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
                priority=described(
                    "Per field, the higher priority wins, then the later name.", shapes.INTEGER
                ),
                mode=described("Audit changes nothing and reports what would.", one_of("Apply", "Audit")),
                skippable=described("Whether raypolicy.io/skip drops the defaults.", BOOLEAN),
                match=described("Every given key must hold.", _MATCH),
                exclude=described("Any one entry exempts.", listed(exclusion)),
                defaults=described(
                    "Fills what the author left out.", replace(_body(kind, "defaults"), section="defaults")
                ),
                enforce=described(
                    "Overrides the author.", replace(_body(kind, "enforce"), section="enforce")
                ),
            )
        ),
    )
