"""Conditions on labels, such as `width=64,build>=9`."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(rf"(?P<key>.+?)\s*(?P<operator>{'|'.join(_OPERATORS)})\s*(?P<value>.*)", re.DOTALL)
# A comma begins another condition only before a key, so that `layers=64,32` is one.
_BETWEEN_CONDITIONS = re.compile(r",\s*(?=[^,=<>]+[=<>])")
# `12e4567` is likelier a commit.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d{1,3}|e\d{1,2})?", re.IGNORECASE)
_PADDED = re.compile(r"0\d")  # as in `007`, which sorts as a number but is a name
_DOTTED = re.compile(r"\d+(\.\d+)*")
_VERSION_KEY = re.compile(r"(?i)version|^(tf|tensorflow|keras|jax|jaxlib|flax|cuda|python|release)$")
_BOOLEANS = ("true", "false")


class Condition(NamedTuple):
    key: str
    operator: str
    value: str

    def holds_for(self, labels: Mapping[str, str]) -> bool:
        """It never does for a run that lacks the label."""
        if self.key not in labels:
            return False
        sides = self._comparable(labels[self.key], self.value)
        return self.operator == "!=" if sides is None else bool(_OPERATORS[self.operator](*sides))

    def _comparable(self, *texts: str) -> list[Any] | None:
        """Both as versions, numbers, booleans or text. None for a number beside text."""
        is_of_versions = _VERSION_KEY.search(self.key) or any(text.count(".") > 1 for text in texts)
        if is_of_versions and all(map(_DOTTED.fullmatch, texts)):
            return [tuple(map(int, re.sub(r"(\.0)+$", "", text).split("."))) for text in texts]
        is_of_names = self.operator in ("=", "!=") and any(map(_PADDED.match, texts))
        are_numbers = [bool(_NUMBER.fullmatch(text)) and not is_of_names for text in texts]
        if any(are_numbers):
            return list(map(Decimal, texts)) if all(are_numbers) else None
        return [text.lower() if text.lower() in _BOOLEANS else text for text in texts]


def readings_of(selector: str) -> list[list[Condition]]:
    """The ways to take a selector as conditions that must all hold. A label's own text can look like several."""
    key, is_label, value = selector.partition("=")
    readings = [[Condition(key, "=", value)]] if is_label else []
    matches = [_CONDITION.fullmatch(piece) for piece in _BETWEEN_CONDITIONS.split(selector)]
    if all(matches):
        readings.append([Condition(**match.groupdict()) for match in matches if match])
    return readings
