"""Brackets that hold no request: cues, labels, and markup that is nobody's."""

import re

from bridge.speech.cues import cue_for
from bridge.speech.scanner import Scanner
from bridge.speech.writer import Writer

_WORD = r"[\w.-]{1,24}+"
_CUE_START = r"[\[［【] *+(?P<prefix>[/^]?)"
_AND = "[:：=,、] *+"
_CUE = re.compile(rf"{_CUE_START}(?P<first>{_WORD}) *+(?:{_AND}(?P<second>{_WORD}) *+)?[\]］】]")
_UNFINISHED_CUE = re.compile(rf"{_CUE_START}(?:{_WORD} *+(?:{_AND}(?:{_WORD} *+)?)?)?")
_CUE_KINDS = ("motion", "emotion", "face", "expression", "gesture", "モーション", "感情", "表情")
# `x` is a ticked box in a list.
_UNKNOWN_CUE = re.compile("x|[A-Za-z][a-z_-]{2,}")

# Comments, declarations, and the `<|im_end|>` tokens that local models leak.
_NOISE = r"<!--.*?-->|<[!?|｜][A-Za-z_][^<>\n]*+>|</>"
_UNFINISHED_NOISE = r"<(?:!-|!--(?:(?!-->).)*+|[!?|｜](?:[A-Za-z_][^<>\n]*+)?)"
_ODD_TAG = r"[<＜]/?(?P<name>[A-Za-z][\w-]*+)(?:[:：=](?P<value>[^<>＞\n]{0,200}+)| [a-z]++)"
_MARKUP = re.compile(f"{_NOISE}|{_ODD_TAG}[>＞]", re.DOTALL | re.ASCII)
_UNFINISHED_MARKUP = re.compile(f"{_UNFINISHED_NOISE}|{_ODD_TAG}", re.DOTALL | re.ASCII)


def skip_markup(scanner: Scanner, writer: Writer) -> bool:
    scanner.ends_with(_UNFINISHED_MARKUP)
    if not (markup := scanner.take(_MARKUP)):
        return False
    if markup["value"] and markup["name"].lower() in _CUE_KINDS:
        _give_cues(writer, markup["value"].strip())
    writer.gap()
    return True


def read_square(scanner: Scanner, writer: Writer) -> bool:
    """Only a cue keeps its square brackets: AITuberKit takes any `[…]` for an emotion."""
    scanner.ends_with(_UNFINISHED_CUE)
    if (found := scanner.peek(_CUE)) and _read_words(scanner, writer, found):
        scanner.at = found.end()
    elif scanner.text[scanner.at] in "[［":
        scanner.at += 1
    else:
        return False
    writer.gap()
    return True


def _read_words(scanner: Scanner, writer: Writer, found: re.Match[str]) -> bool:
    first, second = found["first"], found["second"]
    if cue_for(first) or (second and first.lower() in _CUE_KINDS):
        if not found["prefix"]:
            _give_cues(writer, first, second or "")
        return True
    if second or found[0].startswith("【") or scanner.after(found) == "(":
        return False
    if not found["prefix"] and (writer.in_a_sentence or not _UNKNOWN_CUE.fullmatch(first)):
        writer.say(f"({first})")
    return True


def _give_cues(writer: Writer, *words: str) -> None:
    for word in words:
        if cue := cue_for(word):
            writer.cue(cue)
