"""The grammar of a `match` block, and its compilation. Policies and exceptions share both."""

from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from webhook.documents import names, selectors
from webhook.documents.paths import Json
from webhook.policy import cel, conditions, kubernetes, shapes
from webhook.policy.matchers import Globs, Match
from webhook.policy.shapes import STRING, Shape, described, listed, one_of, record
from webhook.policy.validation import Flaw, Place
from webhook.workloads.kinds import KINDS, RAY_APIS

TARGETS = tuple(KINDS)

_OWNERS = (*RAY_APIS, "Job", "None")


def _versions(specifier: str) -> str | None:
    try:
        clauses = len(SpecifierSet(specifier))
    except InvalidSpecifier:
        clauses = 0
    return None if clauses else 'must be a version range such as ">=2.51,!=2.55.*"'


def _owner(kind: str) -> str | None:
    meant = [owner for owner in _OWNERS if owner != kind and owner.lower() == kind.lower()]
    return f"did you mean {meant[0]}?" if meant else None


def filled(value: object) -> str | None:
    return None if value else "is empty; fill it in or leave it out"


def some(item: Shape) -> Shape:
    return replace(listed(replace(item, format=item.format or names.NOT_EMPTY)), rule=filled)


def block(**fields: Shape) -> Shape:
    """Return the shape of a block that picks objects or groups, and picks more with each key left out."""
    return record(**{key: shapes.not_null(shape) for key, shape in fields.items()})


VERSIONS = replace(STRING, rule=_versions)
CEL = replace(STRING, rule=filled)

MATCH = block(
    kind=described("The kind of object. The default is RayCluster.", one_of(*TARGETS)),
    namespaces=described("Namespace names, as globs.", some(STRING)),
    namespaceSelector=described("Selects by the namespace's labels.", kubernetes.LABEL_SELECTOR),
    selector=described("Selects by the object's labels.", kubernetes.LABEL_SELECTOR),
    owners=described("Kinds of the controlling owner, or None.", some(replace(STRING, rule=_owner))),
    rayVersion=described("A PEP 440 range. An unknown version is in none.", VERSIONS),
    conditions=described("CEL over object, namespaceObject, request and ray.", listed(CEL)),
)


def compile_match(
    given: Json, place: Place, kind: str, budget: cel.Budget, *, binding: bool
) -> tuple[Match, list[Flaw]]:
    """Compile a block that has the right shape. A binding one decides whether a limit holds."""
    compiled, flaws = [], []
    for index, text in enumerate(given.get("conditions") or ()):
        try:
            compiled.append(conditions.compile_check(text, kind, budget, binding=binding))
        except cel.CelError as error:
            flaws.append(((*place, "conditions", index), str(error)))
    match = Match(
        namespaces=Globs.of(given.get("namespaces")),
        namespace_selector=selectors.parse(given.get("namespaceSelector") or {}),
        selector=selectors.parse(given.get("selector") or {}),
        owners=tuple(given.get("owners") or ()),
        ray_version=SpecifierSet(given["rayVersion"]) if given.get("rayVersion") else None,
        conditions=tuple(compiled),
    )
    return match, flaws
