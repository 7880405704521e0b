"""Makes a server's output fit to store, show and send to a model. Lines keep their numbers."""

import re

from bridge.secret_shapes import PRIVATE_KEY, TOKEN

MASK = "[masked]"

_ESCAPES = re.compile(r"\x1b\[[0-?]{0,32}[ -/]?[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|[_.-](?:pass|pwd?|psk)|\b(?:pass|psk)|secret|token|credentials?"
    r"|(?:api|access|private|secret|auth|encryption|master|preshared)[_-]?key|_key|パスワード)"
)
# Code that fetches a secret is not one, and a review needs to see it.
_NOT_CODE = r"""(?![A-Za-z_.]{1,60}[(\[]["')])"""
_QUOTED = r""""(?:[^"\\\n]|\\.)++"?|'[^'\n]++'?"""
# In each, the first group stays and the rest goes.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""({_SECRET_WORD}(?:[_-]\w{{1,20}})?["']?(?:: ?str)?[ \t]{{0,40}}(?:=>|[=:：])"""
        rf"[ \t]{{0,40}}){_NOT_CODE}(?:{_QUOTED}|[^\s=]\S*+)",
        rf"(--[\w-]{{0,20}}(?:password|token|secret|api-?key)[ \t]+)(?:{_QUOTED}|[^\s-]\S*+)",
        r"""((?:authorization|cookie)["']?: ?)[^\n]++""",
        r"(\bbearer )[\w.~+/=-]{8,}+",
        r"(://[^\s/:@]{0,100}:)[^\s/]{1,200}(?=@)",
        r"(\b(?:mysql|mariadb|sshpass)[\w-]{0,10} (?:\S{1,60} ){0,8}?-p ?)\S++",
        r"(\bcurl (?:\S{1,200} ){0,8}?(?:-u|--user) [^\s:]{1,100}:)\S++",
        r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|hc-ping\.com/)\S++",
    )
]


def mask(output: str) -> str:
    text = _ESCAPES.sub("", output).replace("\r\n", "\n").replace("\r", " ")
    text = PRIVATE_KEY.sub(lambda key: MASK + "\n" * key[0].count("\n"), text)
    for secret in _SECRETS:
        text = secret.sub(lambda found: f"{found[1] or ''}{MASK}", text)
    return TOKEN.sub(MASK, text).rstrip()


def shorten(text: str, most: int) -> str:
    """Keeps the start and the end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-most // 2 :]}"


def last_lines(text: str, lines: int, most: int) -> str:
    return "\n".join(text[-most:].split("\n")[-lines:])
