"""The one result of a request. The patch, the warnings, the metrics and `explain` are all views of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from webhook.documents import paths
from webhook.documents.paths import Json, Path
from webhook.engine import adjusting, records, scopes
from webhook.engine.runs import Run
from webhook.engine.scopes import Note, Scope
from webhook.policy import substitution
from webhook.policy.model import Setting
from webhook.workloads import parents

_NAMED_GROUPS = 3
_STANDING = ("unchanged", "applied", "audit", "guarded", "denied")


@dataclass(frozen=True, slots=True)
class Decision:
    action: Literal["set", "kept", "overridden", "restored", "guarded", "audit"]
    field: str
    policy: str
    source: str
    value: Any = None
    previous: Any = None
    reason: str = ""
    enforced: bool = False


class Outcome(msgspec.Struct):
    operations: list[Json] = []
    """The patch, whose values are shared with the policies. Use `patch` for one that may be changed."""
    runs: list[Run] = []
    notes: list[tuple[Run, Note]] = []
    advice: list[str] = []
    denial: str | None = None
    unmatched: dict[str, str] = {}

    def include(self, run: Run) -> None:
        """Take in what a run has to say. A denial leaves no patch."""
        self.runs.append(run)
        notes = run.notes
        for scope in run.scopes:
            if scope.notes:
                notes = notes + scope.notes
            for plan in scope.plans:
                if plan.lost:
                    notes = notes + [msgspec.structs.replace(note, scope=scope.key) for note in plan.lost]
        if notes:
            self.notes += [(run, note) for note in notes]
            if denials := _sentences([(run, note) for note in notes if note.action == "denied"]):
                self.denial = "; ".join(denials[:5])

    def absorb(self, other: "Outcome") -> None:
        self.runs += other.runs
        self.notes += other.notes
        self.advice += other.advice
        self.denial = self.denial or other.denial

    @property
    def patch(self) -> list[Json]:
        copy: list[Json] = [] if self.denial else msgspec.json.decode(msgspec.json.encode(self.operations))
        return copy

    @property
    def warnings(self) -> list[str]:
        return _sentences([each for each in self.notes if each[1].action != "denied"]) + self.advice

    @property
    def audited(self) -> list[str]:
        """The warnings about what policies in Audit mode would do."""
        return _sentences([each for each in self.notes if each[1].action == "audit"])

    @property
    def policies(self) -> list[str]:
        return [policy.name for run in self.runs for policy in (*run.stack.policies, *run.audited)]

    def tallies(self) -> tuple[tuple[str, str], ...]:
        """Say what became of each policy that matched."""
        if not self.notes and len(self.runs) == 1 and not self.runs[0].audited:
            run = self.runs[0]
            return tuple(
                [(name, "applied" if name in run.applied else "unchanged") for name in run.stack.names]
            )
        standing = dict.fromkeys(self.policies, "unchanged")
        standing |= {name: "applied" for run in self.runs for name in run.applied if name in standing}
        for _, note in self.notes:
            if note.action in _STANDING and (note.setting.policy in standing or not note.setting.entry):
                name = note.setting.policy
                standing[name] = max(standing.get(name, "unchanged"), note.action, key=_STANDING.index)
        return tuple(standing.items())

    def decisions(self) -> list[Decision]:
        """List what was done to each field that a policy names."""
        found = [each for run in self.runs for scope in run.scopes for each in _decisions(run, scope)]
        for run, note in self.notes:
            if note.action != "overridden" and note.action != "warned":
                action: Literal["audit", "guarded"] = "audit" if note.action == "audit" else "guarded"
                value = _wanted(note.setting) if note.value is None else note.value
                found.append(
                    _decision(action, run, note.scope, note.setting, value, note.previous, note.reason)
                )
        return found


def _decisions(run: Run, scope: Scope) -> Iterator[Decision]:
    for write in scope.writes:
        setting = write.setting
        value = paths.get(scope.final, setting.path)
        if setting.entry:
            yield _decision("restored", run, scope.key, setting, value, write.was)
        else:
            yield _decision(
                "set" if write.was is None else "overridden", run, scope.key, setting, value, write.was
            )
    written = {write.setting.path for write in scope.writes}
    for setting in {each.path: each for plan in scope.plans for each in plan.settings}.values():
        value = paths.get(scope.final, setting.path)
        if value is not None and setting.path not in written and setting.role != "seed":
            reason = "the author's value meets it" if setting.enforced else "the author set it"
            yield _decision("kept", run, scope.key, setting, value, None, reason)


def _decision(
    action: Any, run: Run, scope: str, setting: Setting, value: Any, previous: Any, reason: str = ""
) -> Decision:
    name = setting.title if setting.path[:1] in ((), ("scheduler",), ("kueue",)) else ""
    field = name or _field(run, [scope], setting.path)
    return Decision(action, field, setting.policy, setting.source, value, previous, reason, setting.enforced)


def _wanted(setting: Setting) -> Any:
    return None if isinstance(setting.value, adjusting.KINDS) else substitution.source_of(setting.value)


def _sentences(notes: list[tuple[Run, Note]]) -> list[str]:
    """Word the notes, saying once what holds for several groups."""
    alike: dict[tuple[object, ...], tuple[Run, Note, dict[str, None]]] = {}
    for run, note in notes:
        setting = note.setting
        key = (
            note.action,
            setting.policy,
            _title(note) or (setting.path, note.scope == scopes.OBJECT),
            note.reason,
            bool(setting.entry),
        )
        alike.setdefault((*key, _brief(note.value)), (run, note, {}))[2][note.scope] = None
    return [_sentence(run, note, list(where)) for run, note, where in alike.values()]


def _title(note: Note) -> str:
    return note.setting.title if note.action in ("guarded", "denied", "warned") else ""


def _sentence(run: Run, note: Note, where: list[str]) -> str:
    setting = note.setting
    field = _title(note) or _field(run, where, setting.path)
    value, previous = _brief(note.value), _brief(note.previous) if len(where) == 1 else ""
    change = field + (f" to {value}" if value else "") + (f" (was {previous})" if previous else "")
    match note.action:
        case "guarded":
            text = f"{'dropped' if setting.entry else 'left out'} {field}: {note.reason}"
        case "denied":
            text = f"cannot {'keep' if setting.entry else 'enforce'} {field}: {note.reason}"
        case "overridden" if setting.entry:
            remedy = "create the object anew"
            if run.job.record_key == records.KEY:
                remedy = f"annotate {records.REFRESH}=now and apply again"
            held = field + (f" at {value}" if value else "") + (f" (sent {previous})" if previous else "")
            text = f"an earlier enforce holds {held}; for today's policy, {remedy}"
        case "overridden":
            text = f"enforce set {change}"
        case "audit":
            text = (
                f"in Audit mode, {field}: {note.reason}"
                if note.reason
                else f"in Audit mode, would set {change}"
            )
        case _:
            text = f"{field}: {note.reason}"
    return f"policy {setting.policy}: {text}"


def _brief(value: Any) -> str:
    """Show a scalar. Anything larger, such as an env entry, may hold a secret."""
    if not isinstance(value, str | int | float):
        return ""
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 80 else ""


def _field(run: Run, where: list[str], path: Path) -> str:
    """Name a field of one scope, or of several groups, as it stands in the request's object."""
    spec: Path = parents.CLUSTER_SPEC[run.job.request.object["kind"]] if run.job.embedded else ("spec",)
    if where == [scopes.OBJECT]:
        return paths.show((*spec, *path[1:]) if path[:1] == ("spec",) else path)
    if where == [scopes.HEAD]:
        return paths.show((*spec, "headGroupSpec", *path))
    names = [key.partition(":")[2] or key for key in where]
    if len(names) == 1:
        return paths.show((*spec, "workerGroupSpecs", paths.named(names[0][:63]), *path))
    more = f" and {len(names) - _NAMED_GROUPS} more" if len(names) > _NAMED_GROUPS else ""
    return f"{paths.show(path)} in groups {', '.join(name[:20] for name in names[:_NAMED_GROUPS])}{more}"
