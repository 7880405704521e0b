"""A limit notice that comes in place of a reply, as if the model had written it."""

import re

_OPENINGS = (
    "claude ai usage limit reached",
    "claude usage limit reached",
    "5-hour limit reached",
    "weekly limit reached",
    "you've hit your ",
    "you're out of extra usage",
)
_NOTICE = re.compile(
    r"claude (ai )?usage limit reached(\|\d+|\.( your limit will reset at [^\n]{1,50})?)?"
    r"|((5-hour|weekly) limit reached|you've hit your [\w -]{0,20}limit|you're out of extra usage)"
    r" [·∙•] resets [^\n]{1,50}"
)
_LONGEST = 120


def is_notice(reply: str) -> bool:
    return len(reply) <= _LONGEST and bool(_NOTICE.fullmatch(_plain(reply)))


def may_become_notice(start: str) -> bool:
    text = _plain(start)
    return len(start) <= _LONGEST and any(
        text.startswith(opening) or opening.startswith(text) for opening in _OPENINGS
    )


def _plain(text: str) -> str:
    return text.strip().lower().replace("’", "'")
