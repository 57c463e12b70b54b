"""Where the server gets the policies in force, and where it gets them when there is no cluster."""

from collections.abc import Callable
from typing import Protocol

from webhook.policy import definitions, edits
from webhook.policy.crd_fields import NO_CRDS, Crds
from webhook.policy.definitions import Definition
from webhook.policy.loader import Files
from webhook.policy.model import PolicySet


class PolicySource(Protocol):
    current: PolicySet | None
    """None until it is complete."""
    listeners: list[Callable[[], None]]
    """Called when `current` is replaced."""
    crds: Crds | None
    """KubeRay's, which say what fields a policy may set. None until they are known."""

    def use_files(self, files: Files) -> None:
        """Take the policy files as they now are, whether they are broken or not."""

    def existing(self) -> edits.Existing: ...


class FilesOnly:
    """Keeps the last set of files that was valid as a whole."""

    def __init__(self) -> None:
        self.current: PolicySet | None = None
        self.listeners: list[Callable[[], None]] = []
        self.crds: Crds | None = NO_CRDS
        self._definitions: list[Definition] = []

    def use_files(self, files: Files) -> None:
        if not files.problems:
            self._definitions = files.definitions
            self.current = definitions.policy_set(files.definitions)
            for listener in self.listeners:
                listener()

    def existing(self) -> edits.Existing:
        return edits.Existing(self._definitions, [], self.current.policies if self.current else ())
