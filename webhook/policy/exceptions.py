"""RayPolicyException, which exempts some objects from named policies."""

from dataclasses import replace

from webhook.documents import names, selectors, timestamps
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.policy import cel, criteria, grammar, shapes, validation
from webhook.policy.model import PolicyException
from webhook.policy.shapes import STRING, described, not_null, one_of, record, required, text
from webhook.policy.validation import Flaw

KIND = "RayPolicyException"


def _policy_name(name: str) -> str | None:
    namespace, slash, own = name.rpartition("/")
    if names.LABELLED_NAME.fits(own) and (not slash or names.DNS_LABEL.fits(namespace)):
        return None
    return "must be one policy's name, or NAMESPACE/NAME for a team's policy"


def _names_namespaces(match: Json) -> str | None:
    if match.get("namespaces") or selectors.parse(match.get("namespaceSelector") or {}):
        return None
    return "must have namespaces or a namespaceSelector, since any author can meet the other keys"


def _time(value: str) -> str | None:
    return f"must be {timestamps.DESCRIPTION}" if timestamps.parse(value) is None else None


TIME = replace(STRING, rule=_time)
_MATCH = shapes.extended(
    criteria.MATCH,
    kind=described("The kind of policy. The default is every kind.", not_null(one_of(*criteria.TARGETS))),
)
_SPEC = record(
    policies=described(
        "The policies that do not apply: NAME, or NAMESPACE/NAME for a team's.",
        required(criteria.some(replace(STRING, rule=_policy_name))),
    ),
    match=described("The objects that are exempt.", required(replace(_MATCH, rule=_names_namespaces))),
    reason=described("Why the exception was granted.", required(grammar.PROSE)),
    expiresAt=described("When it stops applying. That changes no running cluster.", not_null(TIME)),
)
SHAPE = record(
    apiVersion=required(one_of(grammar.API_VERSION)),
    kind=required(one_of(KIND)),
    metadata=required(
        record(name=required(text(names.LABELLED_NAME)), labels=shapes.LABELS, annotations=shapes.ANNOTATIONS)
    ),
    spec=required(_SPEC),
)


def compile_exception(document: Document) -> tuple[PolicyException | None, list[Flaw]]:
    """Return the exception that a document states, or all that is wrong with it."""
    if flaws := validation.Checker(document.source).flaws(document.value, SHAPE):
        return None, flaws
    spec = document.value["spec"]
    kind = spec["match"].get("kind")
    match, flaws = criteria.compile_match(
        spec["match"], ("spec", "match"), kind or "RayCluster", cel.PLATFORM_BUDGET, binding=True
    )
    if flaws:
        return None, flaws
    exception = PolicyException(
        name=document.value["metadata"]["name"],
        file=document.file,
        line=document.line(("metadata", "name")),
        policies=tuple(spec["policies"]),
        kind=kind,
        match=match,
        reason=" ".join(spec["reason"].split()),
        expires_at=timestamps.parse(spec["expiresAt"]) if "expiresAt" in spec else None,
    )
    return exception, []
