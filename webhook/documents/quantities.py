"""Kubernetes quantities, as exact numbers."""

import functools
import math
import re
from fractions import Fraction
from typing import Final

Amount = int | Fraction

_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}

# Length and exponent are bounded: tenants write these, and `1e999999999` is a very large integer.
_QUANTITY = re.compile(
    r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?0*\d{1,2})|([KMGTPE]i|[numkMGTPE]?))", re.ASCII
)
MAX_LENGTH: Final = 70


def parse(value: object) -> Amount | None:
    """Return a number's or a quantity's value, or None for anything else."""
    if type(value) is int:
        return value
    if not (isinstance(value, str) or type(value) is float):
        return None
    text = str(value)
    return _parse(text) if len(text) <= MAX_LENGTH else None


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Amount | None:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    number, exponent, suffix = match.groups()
    unit = _BINARY.get(suffix) or Fraction(10) ** (_DECIMAL[suffix] if exponent is None else int(exponent))
    amount = Fraction(number) * unit
    return amount.numerator if amount.denominator == 1 else amount


def is_above(one: Amount, other: Amount) -> bool:
    """The same as `>`, which is several times slower for a Fraction."""
    if isinstance(one, int) and isinstance(other, int):
        return one > other
    return one.numerator * other.denominator > other.numerator * one.denominator


def show(amount: Amount) -> str:
    """Write an amount in the largest unit that holds it exactly, rounding up below a nano."""
    if amount.denominator == 1:
        for suffix, unit in _BINARY.items():
            if amount and amount % unit == 0 and amount >= _BINARY["Mi"]:
                return f"{amount // unit}{suffix}"
        return str(amount)
    for suffix in "mu":
        scaled = amount * 10 ** -_DECIMAL[suffix]
        if scaled.denominator == 1:
            return f"{scaled}{suffix}"
    return f"{math.ceil(amount * 10**9)}n"
