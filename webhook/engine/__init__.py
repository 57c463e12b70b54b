"""Decides what policy does to one object. `pipeline` reads top to bottom, and is the place to start.

The engine is synchronous, and touches no file, network, clock or global state. It never changes the
objects that it is given.
"""

from webhook.engine.entry import Engine
from webhook.engine.model import Finding
from webhook.engine.request import KUEUE_USER, Environment, Fields, Request
from webhook.engine.result.outcome import Decision, Outcome

__all__ = [
    "KUEUE_USER",
    "Decision",
    "Engine",
    "Environment",
    "Fields",
    "Finding",
    "Outcome",
    "Request",
]
