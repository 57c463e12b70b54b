"""Writes an AdmissionReview's response, within the API server's limits."""

import re
from collections.abc import Sequence

import msgspec

from webhook.documents.paths import Json

# Past a total of 4096 characters the API server cuts each warning to 256, and then drops the rest.
_LONGEST_WARNING = 256
_ALL_WARNINGS = 3584
_LONGEST_MESSAGE = 8192

# It also drops a warning that holds one of these.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class _Response(msgspec.Struct, omit_defaults=True, rename="camel", gc=False):
    uid: str
    allowed: bool
    patch: bytes | None = None
    patch_type: str | None = None
    warnings: Sequence[str] | None = None
    audit_annotations: dict[str, str] | None = None
    status: Json | None = None


class _Envelope(msgspec.Struct, rename="camel", gc=False):
    response: _Response
    api_version: str = "admission.k8s.io/v1"
    kind: str = "AdmissionReview"


_encode = msgspec.json.Encoder().encode


def allowed(
    uid: str, patch: Sequence[Json], warnings: Sequence[str] = (), audited: Sequence[str] = ()
) -> bytes:
    response = _Response(uid, True, _encode(patch), "JSONPatch") if patch else _Response(uid, True)
    if warnings:
        response.warnings = _fitted(warnings)
    if audited:
        response.audit_annotations = {"audit": "; ".join(_fitted(audited))}
    return _encode(_Envelope(response))


def denied(uid: str, reason: str, code: int = 403) -> bytes:
    status = {"code": code, "message": _shortened(reason, _LONGEST_MESSAGE)}
    if code == 403:
        status["reason"] = "Forbidden"
    return _encode(_Envelope(_Response(uid, False, status=status)))


def _fitted(warnings: Sequence[str]) -> list[str]:
    fitted: list[str] = []
    room = _ALL_WARNINGS
    for warning in warnings:
        text = _shortened(warning, _LONGEST_WARNING)
        room -= len(text)
        if room < 0:
            return [
                *fitted,
                f"and {len(warnings) - len(fitted)} more warnings; `raypolicy explain` shows them all",
            ]
        fitted.append(text)
    return fitted


def _shortened(text: str, length: int) -> str:
    """Cut from the middle, where the field's path is, to keep the policy's name and the reason."""
    if len(text) > length:
        start = length * 2 // 5
        text = f"{text[:start]}...{text[start + 3 - length :]}"
    return _CONTROL.sub(" ", text)
