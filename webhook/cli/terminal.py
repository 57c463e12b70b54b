"""Terminal output. Colour shows only on a terminal, and control characters in users' text are escaped."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import click

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_PROGRESS_SECONDS = 2.0


def safe(text: str) -> str:
    """Escape the characters that would move the cursor or start a line."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def paint(text: str, colour: str | None) -> str:
    """Colour a text. `click.echo` takes the colour out again unless it writes to a terminal."""
    return click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


def diff_line(line: str) -> str:
    return paint(safe(line), _DIFF_COLOURS.get(line[:1]))


def warn(message: str) -> None:
    click.echo(f"{paint('Warning:', 'yellow')} {safe(message)}", err=True)


def error(message: str) -> None:
    click.echo(f"{paint('Error:', 'red')} {safe(message)}", err=True)


def print_problems(problems: Iterable[object]) -> None:
    """Print errors that start with their file and line, and so need no label."""
    for problem in problems:
        click.echo(safe(str(problem)), err=True)


def listed(names: Iterable[str]) -> str:
    return ", ".join(names)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def value(data: Any) -> str:
    return "(unset)" if data is None else json.dumps(data, ensure_ascii=False)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]], colours: dict[str, str]) -> None:
    """Print columns as kubectl does. A cell whose text is among the `colours` gets that colour."""
    lines = [list(header), *([safe(str(cell)) or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) + 3 for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        click.echo(
            "".join(
                paint(cell, colours.get(cell)) + " " * (width - len(cell)) for cell, width in cells
            ).rstrip()
        )


def print_section(title: str, lines: Sequence[str]) -> None:
    """Print indented lines under a title, if there are any."""
    if lines:
        click.echo("\n  ".join(map(safe, [title, *lines])) + "\n")


class Progress:
    """Says on standard error how far a long run has come. A short one says nothing."""

    def __init__(self, noun: str, total: int | None = None) -> None:
        self._noun, self._total, self._done, self._said = noun, total, 0, time.monotonic()

    def step(self, number: int = 1) -> None:
        self._done += number
        if time.monotonic() - self._said >= _PROGRESS_SECONDS:
            self._said = time.monotonic()
            done = (
                f"{self._done:,} of {count(self._total, self._noun)}"
                if self._total
                else count(self._done, self._noun)
            )
            print(f"{done} so far...", file=sys.stderr, flush=True)
