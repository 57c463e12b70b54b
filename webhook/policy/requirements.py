"""`require` and `warn`: their grammar, and their compiled form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.specifiers import SpecifierSet

from webhook.documents import images, names, selectors
from webhook.documents.image_globs import ImageGlobs
from webhook.documents.paths import Json
from webhook.policy import cel, conditions, criteria, shapes, substitution, validation
from webhook.policy.shapes import STRING, described, literal, not_null, record, required, text
from webhook.policy.validation import Flaw, Place
from webhook.workloads import extents

_NATIVE_RESOURCES = ("cpu", "memory", "ephemeral-storage", extents.PODS)


@dataclass(frozen=True, slots=True)
class Images:
    sources: tuple[Any, ...]
    """The globs under `from`. Each is text or a Template."""
    fixed_sources: ImageGlobs | None
    """The same, compiled, unless one has a substitution."""
    refused_tags: re.Pattern[str]


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    name: str
    check: cel.Expression
    message: Any
    """Text or a Template."""


@dataclass(frozen=True, slots=True, eq=False)
class Requirements:
    """A policy's `require` or its `warn`. It is false if it is empty."""

    ray_version: SpecifierSet | None = None
    labels: tuple[str, ...] = ()
    images: Images | None = None
    totals: Mapping[str, Any] = field(default_factory=dict)
    """The limit for each resource: a quantity or a Template."""
    rules: tuple[Rule, ...] = ()
    source: str = ""

    def __bool__(self) -> bool:
        return bool(self.ray_version or self.labels or self.images or self.totals or self.rules)


def _image_source(pattern: str) -> str | None:
    if "${" not in pattern and (pattern.endswith("/") or images.is_registry(pattern)):
        return f"names no image; write {pattern.rstrip('/')}/* for all that lie below it"
    return "must not start with a scheme such as https://" if "://" in pattern else None


def _tag(tag: str) -> str | None:
    return "must be a tag alone, such as latest" if set(tag) & set(":/@") else None


def _resources(totals: Json) -> str | None:
    for name in totals:
        if name.startswith(("requests.", "limits.")):
            return f"write {name.partition('.')[2]} for {name}; a total counts what the scheduler reserves"
        if name not in _NATIVE_RESOURCES and "/" not in name and not name.startswith("hugepages-"):
            meant = validation.suggestion(name, _NATIVE_RESOURCES) if "gpu" not in name.lower() else ""
            advice = meant or "; use cpu, memory, ephemeral-storage, pods or a name such as nvidia.com/gpu"
            return f"no pod can ask for {name}{advice}"
    return criteria.filled(totals)


TOTAL = not_null(shapes.QUANTITY)
IMAGE_SOURCE = replace(text(names.IMAGE), rule=_image_source)
MESSAGE = text(names.NOT_EMPTY)

_IMAGES = record(
    notTags=described(
        "Tags that are refused, as globs. An image with no tag and no digest has the tag latest.",
        literal(not_null(criteria.some(replace(text(names.IMAGE), rule=_tag)))),
    ),
    **{"from": described("Every image fits one of these globs.", not_null(criteria.some(IMAGE_SOURCE)))},
)
_RULE = record(
    name=described("Names the rule in a denial.", literal(required(text(names.LABELLED_NAME)))),
    check=described("CEL that must be true.", literal(required(criteria.CEL))),
    message=described("Tells the author what to change.", required(MESSAGE)),
)
_KEYS = {
    "rayVersion": described("A PEP 440 range. An unknown version is in none.", literal(criteria.VERSIONS)),
    "labels": described("Labels that must have a value.", literal(criteria.some(text(names.LABEL_KEY)))),
    "images": described("Holds for every image that will run.", replace(_IMAGES, rule=criteria.filled)),
    "totals": described(
        "The most of each resource, and of pods, that the workload may ask for at its largest.",
        replace(shapes.mapped(TOTAL, names.LABEL_KEY), rule=_resources),
    ),
    "rules": described("Checks in CEL.", replace(shapes.listed(_RULE, "name"), rule=criteria.filled)),
}
SHAPE = replace(record(**{key: not_null(shape) for key, shape in _KEYS.items()}), section="defaults")


def compile_requirements(
    block: Json, place: Place, kind: str, budget: cel.Budget
) -> tuple[Requirements, list[Flaw]]:
    """Compile a block that has the right shape."""
    rules, flaws = [], []
    for index, rule in enumerate(block.get("rules") or ()):
        try:
            check = conditions.compile_check(rule["check"], kind, budget, binding=True)
        except cel.CelError as error:
            flaws.append(((*place, "rules", index, "check"), str(error)))
        else:
            rules.append(Rule(rule["name"], check, substitution.compiled(rule["message"], MESSAGE, budget)))
    image_rules = None
    if given := block.get("images"):
        sources = tuple(substitution.compiled(each, STRING, budget) for each in given.get("from") or ())
        fixed = ImageGlobs(sources) if all(isinstance(each, str) for each in sources) else None
        image_rules = Images(sources, fixed, selectors.globs(given.get("notTags") or ()))
    totals = block.get("totals") or {}
    compiled = Requirements(
        ray_version=SpecifierSet(block["rayVersion"]) if "rayVersion" in block else None,
        labels=tuple(block.get("labels") or ()),
        images=image_rules,
        totals={name: substitution.compiled(limit, TOTAL, budget) for name, limit in totals.items()},
        rules=tuple(rules),
    )
    return compiled, flaws
