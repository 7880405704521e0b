"""Cards and receipts: the blocks that only code can write (trust rule 5)."""

import re

from bridge.common.plan_ids import hide_plan_ids
from bridge.common.text import BIDI, CONTROL, ZERO_WIDTH

FENCE = "```"
# What a card's header and a receipt are known by, with their look-alikes.
HEADER_OPEN = "【〖︻︗"
HEADER_CLOSE = "】〗︼︘"
TICKS = "✓✔✅☑🗸🗹🮱⍻"

_PLAIN_MARKS = (
    dict.fromkeys(HEADER_OPEN, "「") | dict.fromkeys(HEADER_CLOSE, "」") | dict.fromkeys(TICKS, "○")
)
_CARD_MARK = re.compile(f"[{''.join(_PLAIN_MARKS)}]")
# Japanese file names often hold these brackets. After a folder or a command they are no header.
_FILE_NAME = re.compile(
    r"((?<=[\w~][/\\])|(?<=[A-Za-z0-9] )(?=\S{1,200}\.[A-Za-z]))"
    r"[^\s/\\【】]{0,80}+【[^\s【】]{1,40}+】"
)
_FAKE_HEADER = re.compile(
    rf"^[\s\u2800{ZERO_WIDTH}]*+[{HEADER_OPEN}][^{HEADER_CLOSE}]*+[{HEADER_CLOSE}]?"
)
_UNSAFE = re.compile(f"[{CONTROL}{BIDI}]")
_FENCE_MARK = re.compile("`{3,}")
_NEW_LINE = re.compile(r"\r?\n")


def card(title: str, *lines: str, headline: str = "") -> str:
    """A block on its own lines: `【title】headline`, then the lines as they are."""
    header = " ".join(_NEW_LINE.split(f"【{plain_marks(title)}】{headline}"))
    body = [
        _FAKE_HEADER.sub(lambda fake: plain_marks(fake[0]), row)
        for line in lines
        for row in _NEW_LINE.split(line)
    ]
    # Escaped rather than dropped, so that a command on a card hides nothing from its reader.
    text = _UNSAFE.sub(lambda unsafe: ascii(unsafe[0])[1:-1], "\n".join([header, *body]))
    return f"\n{FENCE}\n{without_fence_marks(text)}\n{FENCE}\n"


def defang(text: str) -> str:
    """Outside or model text, made unable to pass for a part of the card that quotes it."""
    return plain_marks_outside_names(hide_plan_ids(text))


def plain_marks_outside_names(text: str) -> str:
    plain = plain_marks(text)
    if plain == text:
        return text
    characters = list(plain)
    for name in _FILE_NAME.finditer(text):
        characters[text.index("【", name.start())], characters[name.end() - 1] = "【", "】"
    return "".join(characters)


def plain_marks(text: str) -> str:
    return _CARD_MARK.sub(lambda mark: _PLAIN_MARKS[mark[0]], text)


def without_fence_marks(text: str) -> str:
    """AITuberKit ends a block at three backticks, wherever they stand."""
    return _FENCE_MARK.sub(lambda run: "｀" * len(run[0]), text)
