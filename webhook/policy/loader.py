"""Reads policy files into one checked and compiled set."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from webhook.documents import paths, reader
from webhook.documents.reader import Document
from webhook.policy import compiler, exceptions, grammar
from webhook.policy.model import Policy, PolicyException, PolicySet, Problem

_TEST_SUFFIXES = (".test.yaml", ".test.yml")
_API_VERSION = re.compile(r"""^[^#\n]*\bapiVersion["']?\s*:\s*["']?raypolicy\.io/""", re.MULTILINE)


class InvalidPolicies(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def files(directory: Path) -> list[Path]:
    """Return the policy files in and below a directory, or the file itself if it is one."""
    if directory.is_file():
        return [directory]
    return [file for file in _walk(directory) if _has_policy_name(file)]


def misnamed(places: Sequence[Path]) -> list[Problem]:
    """Warn of each file that holds a policy, but that `files` passes over for its name.

    It is not read anyway, because it may as well be an editor's backup or a policy that was switched off.
    """
    message = "holds a policy, but is not read because of its name; name it NAME.yaml, or move it away"
    return [
        Problem(str(file), 0, "", message)
        for place in places
        if place.is_dir()
        for file in _walk(place)
        if not _has_policy_name(file) and file not in places and _looks_like_policy(file)
    ]


def is_test(file: Path) -> bool:
    return file.name.lower().endswith(_TEST_SUFFIXES)


def _has_policy_name(file: Path) -> bool:
    return file.suffix.lower() in reader.SUFFIXES and not is_test(file) and not file.name.startswith(".")


def _looks_like_policy(file: Path) -> bool:
    if file.suffix.lower() == ".md" or not file.is_file():
        return False
    try:
        data = _read(file)
    except (FileNotFoundError, PermissionError):
        return False
    text = data.decode(json.detect_encoding(data), "replace")
    # An editor's swap file holds the text too, but among binary data.
    return "\0" not in text and bool(_API_VERSION.search(text))


def _walk(directory: Path) -> list[Path]:
    """Return all files, but none in a hidden folder: a mounted ConfigMap repeats each under `..data`."""
    found = []
    seen = set()
    for folder, folders, names in os.walk(directory, onerror=_fail, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and os.path.realpath(os.path.join(folder, name)) not in seen
        ]
        found += [Path(folder, name) for name in names]
    return sorted(found)


def load(places: Sequence[Path]) -> PolicySet:
    """Load directories or files. Raises InvalidPolicies with every problem in them."""
    problems: list[Problem] = []
    contents: dict[str, bytes] = {}
    for place in places:
        try:
            contents |= {str(file): _read(file) for file in files(place)}
        except OSError as error:
            problems.append(Problem(str(error.filename or place), 0, "", error.strerror or str(error)))
    return parse(contents, problems)


def parse(contents: dict[str, bytes], earlier: Iterable[Problem] = ()) -> PolicySet:
    """Load policies from the contents of files, by name."""
    problems = list(earlier)
    compiled: dict[tuple[type, str], Policy | PolicyException] = {}
    empty = []
    revision = hashlib.sha256()
    for file, data in contents.items():
        revision.update(hashlib.sha256(data).digest())
        try:
            documents = [each for whole in reader.read(data, file, policy=True) for each in _items(whole)]
        except reader.ReadError as error:
            problems.append(Problem(error.file, error.line, "", error.message))
            continue
        if not documents:
            empty.append(file)
        for document in documents:
            each = compile_document(document)
            if isinstance(each, list):
                problems += each
            elif (first := compiled.setdefault((type(each), each.name), each)) is not each:
                message = f"{each.name} is already defined at {first.file}:{first.line}; rename one"
                problems.append(Problem(file, each.line, "metadata.name", message))
    if problems:
        raise InvalidPolicies(sorted(problems))
    policies = tuple(each for each in compiled.values() if isinstance(each, Policy))
    exempting = tuple(each for each in compiled.values() if isinstance(each, PolicyException))
    return PolicySet(policies, revision.hexdigest()[:12], empty, exempting)


def _items(document: Document) -> Iterable[Document]:
    """Unwrap a List, within which policies can share an anchor as separate documents cannot."""
    is_list = isinstance(document.value, dict) and document.value.get("kind") in ("List", "RayPolicyList")
    return reader.objects(document) if is_list else [document]


def compile_document(document: Document) -> Policy | PolicyException | list[Problem]:
    """Compile one document by itself, whatever it turns out to be."""
    if isinstance(document.value, dict) and document.value.get("kind") == exceptions.KIND:
        exception, flaws = exceptions.compile_exception(document)
        return exception or compiler.problems(document, flaws)
    if isinstance(document.value, dict) and _means_a_policy(document.value):
        return compiler.compile_policy(document)
    message = f"this is not a policy, which has apiVersion: {grammar.API_VERSION} and kind: {grammar.KIND}"
    return [Problem(document.file, document.line(()), "", message)]


def _means_a_policy(value: paths.Json) -> bool:
    is_ours = str(value.get("apiVersion")).startswith("raypolicy.io/")
    return is_ours or value.get("kind") in (grammar.KIND, grammar.TEAM_KIND)


def _read(file: Path) -> bytes:
    # One byte past the limit is enough for the reader to refuse the file.
    with file.open("rb") as stream:
        return stream.read(reader.MAX_POLICY_BYTES + 1)


def _fail(error: OSError) -> None:
    raise error
