"""Reads policy files into one checked and compiled set."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from webhook.documents import paths, reader
from webhook.documents.reader import Document
from webhook.policy import definitions, team_limits
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition
from webhook.policy.model import PolicySet, Problem

_TEST_SUFFIXES = (".test.yaml", ".test.yml")
_LISTS = ("List", *(f"{kind}List" for kind in definitions.KINDS))
_MISNAMED = "holds a policy, but is not read because of its name; name it NAME.yaml, or move it away"
_BACKUP_SUFFIX = re.compile(r"(~|\.bak|\.orig)$")
_API_VERSION = re.compile(r"""^[^#\n]*\bapiVersion["']?\s*:\s*["']?raypolicy\.io/""", re.MULTILINE)


class InvalidPolicies(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


@dataclass(frozen=True)
class Broken:
    """A document that does not load, and its first problem."""

    value: object
    problem: Problem


@dataclass(frozen=True)
class Files:
    """What a set of policy files holds, whether it is all valid or not."""

    definitions: list[Definition]
    problems: list[Problem]
    broken: list[Broken]
    unreadable: list[tuple[bytes, Problem]]
    """The contents of the files that could not be split into documents."""
    empty: list[str]
    crds: Crds
    """The CRDs against which the files were checked."""

    def with_problems(self, more: list[Problem]) -> Files:
        return replace(self, problems=sorted([*self.problems, *more]))

    def policy_set(self) -> PolicySet:
        """Raises InvalidPolicies unless all is valid."""
        if self.problems:
            raise InvalidPolicies(self.problems)
        return definitions.policy_set(self.definitions, self.empty)


def files(directory: Path) -> list[Path]:
    """Return the policy files in and below a directory, or the file itself if it is one."""
    if directory.is_file():
        return [directory]
    return [file for file in _walk(directory) if _has_policy_name(file)]


def case_files(directory: Path) -> list[Path]:
    """Return the `*.test.yaml` files in the folders that `files` reads."""
    return [file for file in _walk(directory) if is_test(file) and not file.name.startswith(".")]


def misnamed(places: Sequence[Path]) -> list[Problem]:
    """Warn of each file that holds a policy, but that `files` passes over for its name.

    It is not read anyway, because it may as well be an old copy or a policy that was switched off.
    """
    return [
        Problem(str(file), 0, "", _MISNAMED)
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
    if file.suffix.lower() == ".md" or not file.is_file() or _is_backup(file):
        return False
    try:
        return _holds_policy(_read(file))
    except FileNotFoundError, PermissionError:
        return False


def _holds_policy(data: bytes) -> bool:
    text = data.decode(json.detect_encoding(data), "replace")
    # An editor's swap file holds the text too, but among binary data.
    return "\0" not in text and bool(_API_VERSION.search(text))


def _is_backup(file: Path) -> bool:
    """Whether an editor or `sed -i.bak` left this beside the original."""
    original = _BACKUP_SUFFIX.sub("", str(file))
    return original != str(file) and os.path.exists(original)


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


def load(places: Sequence[Path], namespace: str | None = None, crds: Crds = NO_CRDS) -> PolicySet:
    """Load directories or files. Raises InvalidPolicies with every problem in them.

    A team's policy that names no namespace gets `namespace`, as it would from `kubectl apply -n`.
    """
    return read_places(places, namespace, crds).policy_set()


def parse(contents: Mapping[str, bytes]) -> PolicySet:
    """Like `load`, from the contents of files by name."""
    return read(contents).policy_set()


def read_places(places: Sequence[Path], namespace: str | None = None, crds: Crds = NO_CRDS) -> Files:
    problems: list[Problem] = []
    contents: dict[str, bytes] = {}
    for place in places:
        try:
            contents |= {str(file): _read(file) for file in files(place)}
        except OSError as error:
            problems.append(Problem(str(error.filename or place), 0, "", error.strerror or str(error)))
    return read(contents, namespace, crds).with_problems(problems)


def read(contents: Mapping[str, bytes], namespace: str | None = None, crds: Crds = NO_CRDS) -> Files:
    """Compile each document of each file by itself, and then check names and counts."""
    problems: list[Problem] = []
    broken: list[Broken] = []
    unreadable, empty = [], []
    defined: list[Definition] = []
    for file, data in contents.items():
        try:
            found = documents(data, file)
        except reader.ReadError as error:
            problems.append(Problem(error.file, error.line, "", error.message))
            unreadable.append((data, problems[-1]))
            continue
        if not found:
            empty.append(file)
        for document in found:
            result = definitions.define(document, namespace, crds)
            if isinstance(result, Definition):
                defined.append(result)
            else:
                problems += result
                broken.append(Broken(document.value, result[0]))
    refused = dict(_in_conflict(defined))
    problems += set(refused.values())
    broken += (Broken(json.loads(each.text), problem) for each, problem in refused.items())
    return Files(
        [each for each in defined if each not in refused], sorted(problems), broken, unreadable, empty, crds
    )


def documents(data: bytes, file: str) -> list[Document]:
    """Raises ReadError. Lists are unwrapped: within one, policies can share an anchor."""
    found: list[Document] = []
    for document in reader.read(data, file, policy=True):
        is_list = isinstance(document.value, dict) and document.value.get("kind") in _LISTS
        found += reader.objects(document) if is_list else [document]
    return found


def emptied(now: Files, empty_before: Collection[str]) -> list[Problem]:
    """A reload refuses a file that has newly become empty, since an editor or a copy may be half way."""
    message = "holds no policy, so it may be half written; fill or delete it"
    return [Problem(file, 0, "", message) for file in now.empty if file not in empty_before]


def config_map_files(config_map: paths.Json) -> dict[str, bytes]:
    """Return the policy files that a ConfigMap holds, by name."""
    return {name: data for name, data in _entries(config_map).items() if _has_policy_name(Path(name))}


def misnamed_keys(config_map: paths.Json) -> list[Problem]:
    """Like `misnamed`, for the entries of a ConfigMap."""
    return [
        Problem(name, 0, "", _MISNAMED)
        for name, data in _entries(config_map).items()
        if not _has_policy_name(Path(name)) and _holds_policy(data)
    ]


def _entries(config_map: paths.Json) -> dict[str, bytes]:
    texts = {name: text.encode() for name, text in (config_map.get("data") or {}).items()}
    binary = {name: base64.b64decode(text) for name, text in (config_map.get("binaryData") or {}).items()}
    return dict(sorted((texts | binary).items()))


def _in_conflict(defined: list[Definition]) -> Iterator[tuple[Definition, Problem]]:
    """Find what shares a name, and a team's policies past its limit.

    Both users of a name are refused, because either may be the copy that someone forgot to rename.
    """
    first_with_key: dict[definitions.Key, Definition] = {}
    counts: Counter[str] = Counter()
    for each in defined:
        first, this = first_with_key.setdefault(each.key, each), each.compiled
        if first is not each:
            message = (
                f"{this.name} is already defined at {first.compiled.file}:{first.compiled.line}; rename one"
            )
            problem = Problem(this.file, this.line, "metadata.name", message)
            yield from ((first, problem), (each, problem))
        elif namespace := each.key[1].namespace:
            counts[namespace] += 1
            if counts[namespace] > team_limits.MAX_POLICIES:
                yield each, Problem(this.file, this.line, "", team_limits.too_many(namespace))


def _read(file: Path) -> bytes:
    # One byte past the limit is enough for the reader to refuse the file.
    with file.open("rb") as stream:
        return stream.read(reader.MAX_POLICY_BYTES + 1)


def _fail(error: OSError) -> None:
    raise error
