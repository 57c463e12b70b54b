"""`raypolicy explain`: which policy decided each field, and why the others did not apply."""

import os
import sys
from typing import Any

import click

from webhook.audit import recorded
from webhook.cli import explain_record, options, previews, terminal
from webhook.documents.paths import Json
from webhook.engine import Outcome
from webhook.tools import inputs, offline, targets
from webhook.tools.offline import Preview

_COLOURS = {
    "set": "green",
    "restored": "green",
    "overridden": "red",
    "guarded": "yellow",
    "audit": "cyan",
    "denied": "red",
    "warned": "yellow",
}
_DECISION = ("action", "field", "value", "previous", "policy", "source", "enforced", "reason")


@click.command()
@previews.flags
@options.output("text", "json")
@click.argument("names", nargs=-1, metavar="[KIND/NAME | FILE]...", type=click.Path(allow_dash=True))
def explain(output: str, names: tuple[str, ...], **flags: Any) -> None:
    """Show which policy decided each field, and why.

    Each field is set, kept (the author's value stays), overridden, restored (put back on an update),
    guarded (left out, as it would break the cluster) or audit (what Audit mode would change).
    A requirement that is not met is denied, warned or audit.

    KIND/NAME is a live object. Its values are read from its record, which needs no policy files.
    The same goes for what kubectl prints, also from kubectl apply --dry-run=server -o yaml.

    \b
    Examples:
      raypolicy explain -n ml raycluster/train
      raypolicy explain --live cluster.yaml
      raypolicy explain --policies policies -n ml --namespaces namespaces.yaml job.yaml
    """
    words = targets.spelt_out(names) if names and not os.path.exists(names[0]) else names
    files = tuple(word for word in words if word == "-" or os.path.exists(word))
    given = previews.Flags(files=files, **flags)
    if len(files) < len(words):
        reports = _of_live_objects([word for word in words if word not in files], given)
    elif given.policies or given.live:
        reports = [_report(each, each.outcome) for each in given.previews(explained=True) if each.outcome]
    else:
        reports = _of_stored_files(given)
    if not reports:
        raise click.ClickException("the input holds no Ray object or Pod")
    if output == "json":
        terminal.print_json(reports)
    else:
        click.echo("\n\n".join("\n".join(_lines(report)) for report in reports))
    sys.exit(any(report["denial"] for report in reports))


def _of_live_objects(names: list[str], flags: previews.Flags) -> list[Json]:
    wanted = []
    for name in names:
        if (target := targets.parse(name)) is None:
            raise click.UsageError(f"{name} is neither a file nor KIND/NAME, such as raycluster/train")
        wanted.append(target)
    if flags.files or flags.filename or flags.old:
        raise click.UsageError("give files or KIND/NAME, not both")
    from webhook.cli import explain_live, sessions  # The cluster's client is slow to import.

    async def read(session: sessions.Session) -> list[Json]:
        return [report for target in wanted for report in await explain_live.reports(session, target)]

    return sessions.run(read, flags.access, flags.namespace)


def _of_stored_files(flags: previews.Flags) -> list[Json]:
    """Explain what an API server has printed, which is all that can be explained without policies."""
    documents = options.manifests((*flags.filename, *flags.files), recursive=flags.recursive)
    ours = [each for each in documents if offline.is_ours(each.value)]
    if not all(inputs.metadata(each).get("uid") for each in ours):
        raise click.UsageError(
            "give --policies DIR or --live, or pipe in the output of kubectl apply --dry-run=server -o yaml"
        )
    return [explain_record.report(each.value, recorded.values(each.value)) for each in ours]


def _report(preview: Preview, outcome: Outcome) -> Json:
    decisions = [{key: getattr(each, key) for key in _DECISION} for each in outcome.decisions]
    if preview.operation == "STORED":
        decisions = [
            each | {"action": "held"} if each["action"] == "restored" else each for each in decisions
        ]
    return {
        "object": preview.title,
        "operation": preview.operation,
        "matched": list(outcome.policies),
        "unmatched": outcome.unmatched,
        "decisions": decisions,
        "policies": outcome.about,
        "violations": [
            {
                "policy": each.policy,
                "requirement": each.title,
                "result": each.action,
                "reason": each.reason,
                "source": each.source,
            }
            for each in outcome.violations
        ],
        "exceptions": [
            {"policy": each.policy, "exception": each.title, "reason": each.reason}
            for each in outcome.exceptions
        ],
        "warnings": outcome.warnings,
        "denial": outcome.denial,
    }


def _lines(report: Json) -> list[str]:
    lines = [
        terminal.safe(f"{report['object']} ({report['operation']})"),
        f"Matched: {terminal.listed(report['matched']) or 'no policy'}",
    ]
    for name, about in report.get("policies", {}).items():
        if about:
            contact = f"Contact: {about['contact']}" if "contact" in about else ""
            lines.append(
                terminal.safe(f"  {name}: {' '.join(filter(None, (about.get('description'), contact)))}")
            )
    for decision in report["decisions"]:
        action = terminal.paint(decision["action"].ljust(10), _COLOURS.get(decision["action"]))
        lines.append(f"  {action} {terminal.safe(decision['field'])}")
        lines += (f"{'':13}{terminal.safe(detail)}" for detail in _details(decision))
    for violation in report.get("violations", ()):
        result = terminal.paint(violation["result"].ljust(10), _COLOURS.get(violation["result"]))
        lines.append(f"  {result} {terminal.safe(violation['requirement'])}")
        details = (f"under {violation['policy']} ({violation['source']})", violation["reason"])
        lines += (f"{'':13}{terminal.safe(detail)}" for detail in details)
    for each in report.get("exceptions", ()):
        lines.append(terminal.safe(f"Exempt from {each['policy']} by {each['exception']}: {each['reason']}"))
    if report["unmatched"]:
        lines.append("Not matched:")
        lines += (terminal.safe(f"  {name}: {why}") for name, why in report["unmatched"].items())
    lines += (f"{terminal.paint('Warning:', 'yellow')} {terminal.safe(text)}" for text in report["warnings"])
    if report.get("skipped"):
        lines.append(terminal.safe(f"Skipped by its author: {report['skipped']}"))
    for event in report.get("events", ()):
        lines.append(terminal.safe(f"Event at {event['time']}: {event['reason']}: {event['message']}"))
    if report["denial"]:
        lines.append(f"{terminal.paint('Denied:', 'red')} {terminal.safe(report['denial'])}")
    return lines


def _details(decision: Json) -> list[str]:
    value, previous = terminal.value(decision["value"]), terminal.value(decision["previous"])
    policy = decision["policy"] + (f" ({decision['source']})" if decision["source"] else "")
    if decision["action"] == "kept":
        return [f"{value} stays under {policy}: {decision['reason']}"]
    what = f"{'enforced by' if decision['enforced'] else 'from'} {policy}"
    if decision["value"] is not None or decision["action"] == "overridden":
        what = f"{value} {what}" if decision["previous"] is None else f"{previous} -> {value} {what}"
    return [what, decision["reason"]] if decision["reason"] else [what]
