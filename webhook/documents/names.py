"""The formats that Kubernetes demands of names and labels."""

import hashlib
import re
from dataclasses import dataclass

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""The annotation in which client-side `kubectl apply` keeps a copy of the manifest."""

_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


@dataclass(frozen=True)
class Format:
    """A rule for text, and its description for a message that says "must be …"."""

    description: str
    pattern: re.Pattern[str]

    def fits(self, text: str) -> bool:
        return self.pattern.fullmatch(text) is not None

    def or_exactly(self, text: str) -> Format:
        return Format(
            f'{self.description}, or "{text}"', re.compile(f"{re.escape(text)}|{self.pattern.pattern}")
        )


_LABEL_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

DNS_LABEL = Format(
    "at most 63 lowercase letters, digits and inner hyphens", re.compile(rf"(?=.{{1,63}}\Z){_PART}")
)
DNS_SUBDOMAIN = Format(
    "a name of lowercase letters, digits, inner hyphens and dots",
    re.compile(rf"(?=.{{1,253}}\Z){_PART}(?:\.{_PART})*"),
)
LABELLED_NAME = Format(
    "a name of at most 63 lowercase letters, digits, inner hyphens and dots",
    re.compile(rf"(?=.{{1,63}}\Z){_PART}(?:\.{_PART})*"),
)
LABEL_VALUE = Format(f"a label value: {_LABEL_RULE}", re.compile(f"(?:{_NAME})?"))
FILLED_LABEL_VALUE = Format(LABEL_VALUE.description, re.compile(_NAME))
LABEL_KEY = Format(
    f"a key such as example.com/name, whose name has {_LABEL_RULE}",
    re.compile(rf"(?:(?=[^/]{{1,253}}/){_PART}(?:\.{_PART})*/)?{_NAME}"),
)
PORT_NAME = Format(
    "at most 15 lowercase letters, digits and inner hyphens",
    re.compile(r"(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*"),
)
ENV_NAME = Format("printable ASCII without '='", re.compile(r"[ -<>-~]+"))
IMAGE = Format("an image reference without spaces", re.compile(r"\S+"))
NOT_EMPTY = Format("at least one character", re.compile(r".+", re.DOTALL))

_GENERATED_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def generated(prefix: str, seed: str) -> str:
    """Complete a `generateName` as the API server would, with a suffix that the seed decides."""
    digest = hashlib.sha256(seed.encode()).digest()
    return prefix[:58] + "".join(_GENERATED_ALPHABET[byte % len(_GENERATED_ALPHABET)] for byte in digest[:5])


def distinct(text: str, length: int) -> str:
    """Make a DNS label of at most this length from the text and its hash, so that it is unique."""
    suffix = hashlib.sha256(text.encode()).hexdigest()[:10]
    stem = re.sub("[^a-z0-9]+", "-", text.lower())[: length - len(suffix) - 1]
    return f"{stem.strip('-')}-{suffix}".lstrip("-")
