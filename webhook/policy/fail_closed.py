"""What stands in for a broken policy that has no last good version.

A policy that only has defaults is not applied. One that enforces or requires is a limit, so a stand-in denies
whatever it would have matched. Any part of its `match` that cannot be read is left out, which matches more.
"""

import contextlib
import dataclasses
import difflib
import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from webhook.documents import names, reader
from webhook.documents.paths import Json
from webhook.documents.reader import Document
from webhook.policy import compiler, definitions, grammar, loader
from webhook.policy.crd_fields import Crds
from webhook.policy.definitions import Definition, Key
from webhook.policy.loader import Broken
from webhook.policy.model import Policy, PolicyId, Problem

_LIMITS = ("enforce", "require")
_MOST_EXCLUSIONS = 20
_LIMIT_KEY = re.compile(r"""^[^#\n]*\b(enforce|require)["']?\s*:""", re.MULTILINE)


def key_of(value: object) -> Key | None:
    """Return the key that a broken document was meant to have, if that can be told."""
    metadata = _map(_map(value).get("metadata"))
    kind, name, namespace = _map(value).get("kind"), metadata.get("name"), metadata.get("namespace")
    if kind not in definitions.KINDS:
        kind = grammar.TEAM_KIND if namespace else grammar.KIND
    if not isinstance(name, str):
        return None
    return kind, PolicyId(name, str(namespace or "") if kind == grammar.TEAM_KIND else "")


def stand_in(value: object, problem: Problem) -> Definition | None:
    """Return a policy that denies what a broken document would match, if the document is a limit."""
    spec = _map(_map(value).get("spec"))
    # A key that is misspelt or wrongly indented is the likeliest reason why the document is broken.
    keys = [*_map(value), *spec, *_map(spec.get("match"))]
    if spec.get("mode") == "Audit" or not any(difflib.get_close_matches(key[:20], _LIMITS) for key in keys):
        return None
    kind, meant = key_of(value) or (grammar.KIND, PolicyId(""))
    name = (
        meant.name if names.LABELLED_NAME.fits(meant.name) else names.distinct(meant.name or problem.file, 63)
    )
    metadata = {"name": name} | ({"namespace": meant.namespace} if meant.namespace else {})
    head = {"apiVersion": grammar.API_VERSION, "kind": kind, "metadata": metadata}

    def attempt(match: Json, exclude: list[Any]) -> Definition | None:
        document = Document.unplaced(head | {"spec": {"match": match, "exclude": exclude}}, problem.file)
        result = definitions.define(document)
        return result if isinstance(result, Definition) else None

    target = compiler.target(value)
    match: Json = {"kind": target}
    exclude: list[Any] = []
    for key in grammar.policy(target).at(("spec", "match")).fields:
        if key in _map(spec.get("match")) and attempt(narrower := match | {key: spec["match"][key]}, []):
            match = narrower
    for entry in spec["exclude"][:_MOST_EXCLUSIONS] if isinstance(spec.get("exclude"), list) else ():
        if attempt(match, [*exclude, entry]):
            exclude.append(entry)
    found = attempt(match, exclude)
    if found is None or not isinstance(found.compiled, Policy):
        return None  # It is an exception, or a team's policy with no namespace, so it limits nothing.
    return dataclasses.replace(found, compiled=dataclasses.replace(found.compiled, load_error=str(problem)))


def salvage(data: bytes, problem: Problem, crds: Crds) -> Iterator[Definition | Broken]:
    """Read by itself each document of a file that cannot be read as a whole."""
    text = re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))
    cut_short = len(data) > reader.MAX_POLICY_BYTES
    lines_before = 0
    for section in re.split(r"(?m)^---.*$", text):
        try:
            documents = loader.documents(("\n" * lines_before + section).encode(), problem.file)
        except reader.ReadError:
            yield Broken(_blocks(section.expandtabs(2)), problem)
        else:
            for document in documents:
                defined = [problem] if cut_short else definitions.define(document, crds=crds)
                yield defined if isinstance(defined, Definition) else Broken(document.value, defined[0])
        lines_before += section.count("\n")


def _blocks(section: str) -> Json:
    """Read by itself each block that says which policy this is and what it covers."""
    spec = {key: _block(section, key, " +") for key in ("mode", "match", "exclude")}
    limits = {found[1]: None for found in _LIMIT_KEY.finditer(section)}
    return {key: _block(section, key, "") for key in ("kind", "metadata")} | {"spec": spec | limits}


def _block(section: str, key: str, indent: str) -> object:
    """Return the value of a key that is at the top of the document, or else directly under `spec`."""
    if indent:
        first_in_spec = re.search(r"(?m)^spec:.*\n(?:\s*(?:#.*)?\n)*( +)", section)
        indent = first_in_spec[1] if first_in_spec else indent
    found = re.findall(rf"(?m)^{indent}{key}:.*(?:\n(?:{indent}[ -].*|\s*#.*| *$))*", section)
    with contextlib.suppress(reader.ReadError):
        if len(found) == 1:
            return _map(reader.read(textwrap.dedent(found[0]).encode(), "")[0].value).get(key)
    return None


def _map(value: object) -> Json:
    return value if isinstance(value, dict) else {}
