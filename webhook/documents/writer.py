"""Writes YAML that kubectl, and parsers of YAML 1.1 and 1.2, all read back unchanged."""

import re
from functools import lru_cache
from typing import Any

import yaml

from webhook.documents import scalars

_RESOLVER: Any = yaml.resolver.Resolver()
_NUMBERS = yaml.representer.SafeRepresenter()
# YAML counts these as line breaks, and only an escape keeps them as they are.
_BREAKS = re.compile("[\r\x85\u2028\u2029]")


def to_yaml(value: Any) -> str:
    """Write JSON data as one document, with its keys in their given order and no folded lines."""
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(value, events)
    events += yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, width=-1, allow_unicode=True)
    # libyaml ends a document with "..." after some block scalars; a stream cut at "---" needs none.
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _add(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, dict):
        events.append(yaml.MappingStartEvent(None, None, True, flow_style=False))
        for key, inner in value.items():
            events.append(_scalar(key))
            _add(inner, events)
        events.append(yaml.MappingEndEvent())
    elif isinstance(value, list):
        events.append(yaml.SequenceStartEvent(None, None, True, flow_style=False))
        for inner in value:
            _add(inner, events)
        events.append(yaml.SequenceEndEvent())
    else:
        events.append(_scalar(value))


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: scalars.Scalar) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, False), _NUMBERS.represent_data(value).value)
    style = None
    if _BREAKS.search(value) or not _stays_text(value):
        style = '"'
    elif "\n" in value:
        style = '"' if value.lstrip("\n").startswith("\t") else "|"
    return yaml.ScalarEvent(None, None, (True, True), value, style=style)


def _stays_text(text: str) -> bool:
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))
    return isinstance(scalars.plain(text), str) and tag == scalars.TAG + "str" and not text.startswith("---")
