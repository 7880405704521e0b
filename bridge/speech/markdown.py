"""Markdown, URLs and emoji: the words stay and the marks go."""

import re

from bridge.speech.alphabet import EMOJI, TICKS
from bridge.speech.cards import plain_marks
from bridge.speech.scanner import Scanner
from bridge.speech.writer import Writer

MARKS = rf"*_`~|\\\]］{EMOJI}{TICKS}"

# Indents, headings, quotes, bullets, rules, and a table's edge and ruling.
_LINE_MARK = re.compile(
    r"[^\S\n]++|#++|[|•]|>++(?=\s|\Z)|:?-++:?(?=[\s|]|\Z)|\+(?=\s)|={3,}+(?=\s|\Z)"
)
_UNFINISHED_LINE_MARK = re.compile(r">++|:?-*+:?|\+|=++")

_URL_LETTER = r"[A-Za-z0-9/#%&=+@$~_>|-]"
_URL_STOP = r"[.,:;!?'*]"
_URL_BRACKETED = rf"(?:{_URL_LETTER}|{_URL_STOP})*+"
_URL_PART = re.compile(rf"{_URL_STOP}*+{_URL_LETTER}++|\({_URL_BRACKETED}\)|\[\d*+\](?==)")
_UNFINISHED_URL_PART = re.compile(rf"{_URL_STOP}*+|\({_URL_BRACKETED}|\[\d*+\]?")

_TARGET = r"(?=[!-~])(?:[^()\n]++|\([^()\n]*+\))*+"
_LINK_TARGET = re.compile(rf"\]\({_TARGET}\)")
_UNFINISHED_LINK_TARGET = re.compile(rf"\](?:\((?:{_TARGET}(?:\([^()\n]*+)?)?)?")

_TIMES = re.compile(r"\*(?=\d)|\* (?=\d)")
_UNFINISHED_TIMES = re.compile(r"\* ?")
_STARS = re.compile(r"\*++")
_UNDERSCORES = re.compile(r"_++[*`]*+")
_TILDES = re.compile("~++")
_BACKSLASH = re.compile(r"\\")
_BAR = re.compile(r"\|")
_EMOJI = re.compile(f"[{EMOJI}{TICKS}]++|[`\\]］]")
_NAME_ENDS_AT = re.compile(r"[\s.,:;!?)\]\u3000-\u9fff！？）]|\Z")
_NAME_LETTER = re.compile("[A-Za-z0-9Ａ-Ｚａ-ｚ０-９]")


def skip_line_mark(scanner: Scanner) -> bool:
    scanner.ends_with(_UNFINISHED_LINE_MARK)
    return scanner.take(_LINE_MARK) is not None


def take_url_part(scanner: Scanner) -> str:
    """Punctuation belongs to a URL only when more of the URL follows it."""
    scanner.ends_with(_UNFINISHED_URL_PART)
    return part[0] if (part := scanner.take(_URL_PART)) else ""


def read_mark(scanner: Scanner, writer: Writer) -> None:
    """Reads one mark, or one character that only looked like the start of one."""
    scanner.ends_with(_UNFINISHED_LINK_TARGET)
    if target := scanner.take(_LINK_TARGET):
        if "://" in target[0]:
            writer.link(target[0][2:-1])
        writer.gap()
    elif scanner.take(_EMOJI):
        writer.gap()
    elif stars := scanner.peek(_STARS):
        _read_stars(scanner, writer, stars)
    elif run := scanner.peek(_UNDERSCORES):
        inside_name = not _NAME_ENDS_AT.match(scanner.after(run))
        if inside_name and _NAME_LETTER.match(writer.last):
            writer.say("_")
        scanner.at += run[0].count("_")
    elif run := scanner.peek(_TILDES):
        scanner.after(run)
        if scanner.take_to(run.end()) == "~":
            writer.say("~")
    elif backslash := scanner.peek(_BACKSLASH):
        if scanner.after(backslash).isalnum():
            writer.say("\\")
        scanner.at += 1
    elif scanner.take(_BAR):
        writer.say(" ")
    else:
        writer.say(plain_marks(scanner.take_to(scanner.at + 1)))


def _read_stars(scanner: Scanner, writer: Writer, stars: re.Match[str]) -> None:
    scanner.after(stars)
    if writer.last.isdigit() or writer.last == " ":
        scanner.ends_with(_UNFINISHED_TIMES)
        # `2*3` and `2 * 3` are sums; `a *3 day* trip` and `*2* 3` are not.
        if (times := scanner.peek(_TIMES)) and times[0].endswith(" ") == (writer.last == " "):
            writer.say("×")
        else:
            writer.gap()
    scanner.at = stars.end()
