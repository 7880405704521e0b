"""Markdown's line marks, links and emoji: the words stay, and so does all that only looks alike."""

import re

from bridge.common.text import EMOJI
from bridge.speech.cards import TICKS, plain_marks
from bridge.speech.commands import looks_like_command
from bridge.speech.scanner import Scanner
from bridge.speech.writer import Writer

MARKS = rf"*_`~|\\\]］{EMOJI}{TICKS}"

# Indents, headings, quotes, bullets, rules, and a table's ruling.
_LINE_MARK = re.compile(
    r"[^\S\n]++|•|(?:#++|>++|[-+]|={3,}+|_{3,}+|\*{3,}+|\* \* \*(?=\n|\Z))(?=\s|\Z)"
    r"|#{2,}+|#(?=[^ -~])|\*(?= ++[^\s*\d]| ++\*\*| ++\*[^\s*/]| ++\d++[^\d\s,/*-])"
    r"|\*(?= ++\d[\d,/-]*+ ++[^\d\s*])|(?::-++:?|-++:|-{3,}+)(?=[\s|]|\Z)|-++(?=\|)"
)
_UNFINISHED_LINE_MARK = re.compile(r">++|:?-*+:?|\+|=++|#++|_++|\*++|\* [ *\d,/-]*+")

_TITLE = re.compile(" [A-Z][a-z]++ ")

_URL_LETTER = r"[A-Za-z0-9/#%&=+@$~_|{}\\^-]"
_URL_STOP = r"[.,:;!?'*]"
_URL_BRACKETED = rf"(?:{_URL_LETTER}|{_URL_STOP})*+"
_URL_PART = re.compile(
    rf"{_URL_STOP}*+(?:{_URL_LETTER}++|<[\w-]++>|\({_URL_BRACKETED}\)|\[[\da-f:-]*+\])"
)
_UNFINISHED_URL_PART = re.compile(rf"{_URL_STOP}*+(?:<[\w-]*+|\({_URL_BRACKETED}|\[[\da-f:-]*+)?")

_TARGET = r"(?=[!-~])(?:[^()\n]++|\([^()\n]*+\))*+"
_LINK_TARGET = re.compile(rf"\]\({_TARGET}\)")
_UNFINISHED_LINK_TARGET = re.compile(rf"\](?:\((?:{_TARGET}(?:\([^()\n]*+)?)?)?")

_ESCAPE = re.compile(r"\\([*|])")
_UNFINISHED_ESCAPE = re.compile(r"\\\*?")
_EMOJI = re.compile(f"[{EMOJI}{TICKS}]++|[`\\]］]")


def skip_line_mark(scanner: Scanner, writer: Writer) -> bool:
    if writer.verbatim.in_listing:
        return False
    scanner.ends_with(_UNFINISHED_LINE_MARK)
    if not (mark := scanner.peek(_LINE_MARK)):
        return False
    if mark[0] == "#":
        # Without its mark, a line that was commented out would read as one to run.
        rest = scanner.rest_of_clause(mark.end())
        is_code = (
            rest.isascii() and not _TITLE.match(rest) and looks_like_command(rest.replace("**", ""))
        )
        if is_code or writer.verbatim.after_command:
            return False
    scanner.at = mark.end()
    return True


def take_url_part(scanner: Scanner) -> str:
    """Punctuation belongs to a URL only when more of the URL follows it."""
    scanner.ends_with(_UNFINISHED_URL_PART)
    return part[0] if (part := scanner.take(_URL_PART)) else ""


def read_mark(scanner: Scanner, writer: Writer, *, in_table: bool) -> None:
    """Reads one mark, or one character that only looked like the start of one."""
    scanner.ends_with(_UNFINISHED_LINK_TARGET)
    scanner.ends_with(_UNFINISHED_ESCAPE)
    if target := scanner.take(_LINK_TARGET):
        if "://" in target[0]:
            writer.verbatim.end_command()
            writer.verbatim.keep(target[0][2:-1])
        writer.gap()
    elif dropped := scanner.take(_EMOJI):
        if dropped[0] == "]" and writer.verbatim.in_command:
            writer.verbatim.keep("]")
        writer.gap()
    elif escape := scanner.peek(_ESCAPE):
        if escape[1] == "|":
            writer.say("|" if in_table else escape[0])
        elif "!" <= scanner.after(escape) <= "~" or writer.verbatim.code.strip():
            writer.say(escape[0])
        scanner.at = escape.end()
    else:
        character = scanner.take_to(scanner.at + 1)
        said = " " if in_table and character == "|" else plain_marks(character)
        if (character == "【" and writer.verbatim.in_command) or (
            character == "】" and "【" in writer.verbatim.recent
        ):
            writer.say_instead(said, character)
        else:
            writer.say(said)
