"""Keeps plan ids out of prompts, the transcript and model text (trust rule 5)."""

import re

from bridge.common.text import INVISIBLE

PLAN_ID = "plan_[0-9a-f]{12}"
"""The pattern of an id as code writes it."""

_LETTERS = ("[pPｐＰ]", "[lLｌＬ]", "[aAａＡ]", "[nNｎＮ]", "[_＿]")
_HEX = "[0-9a-fA-F０-９ａ-ｆＡ-Ｆ]"
_GAP = f"[{INVISIBLE}]*+"
# Half of a real id's twelve digits: short enough to catch a part, too long for `plan_b`.
_DIGITS = f"(?:{_GAP}{_HEX}){{6,32}}"
_ID = re.compile(f"({_GAP.join(_LETTERS)}){_DIGITS}")
# A pattern that starts with one fixed character is searched for several times faster.
_HINTS = [(mark, re.compile(mark + _DIGITS)) for mark in "_＿"]
_UNFINISHED = re.compile(r"{}(?:{}(?:{}(?:{}(?:{}{}{{0,31}})?)?)?)?\Z".format(*_LETTERS, _HEX))
_LONGEST = len(_LETTERS) + 32


def hide_plan_ids(text: str) -> str:
    """Replaces the digits of each plan id, leaving `plan_…`."""
    for mark, hint in _HINTS:
        if mark in text and hint.search(text):
            return _ID.sub(r"\1…", text)
    return text


class PlanIdGuard:
    """`hide_plan_ids` over a stream of visible text. Only the digits after `plan_` ever wait."""

    def __init__(self) -> None:
        self._tail = ""

    def feed(self, text: str) -> str:
        sent = min(len(self._tail), len(_LETTERS))
        text = self._tail + text
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST))
        self._tail = unfinished[0] if unfinished else ""
        settled = hide_plan_ids(text.removesuffix(self._tail))
        return (settled + self._tail[: len(_LETTERS)])[sent:]

    def close(self) -> str:
        tail, self._tail = self._tail, ""
        return hide_plan_ids(tail)[len(_LETTERS) :]
