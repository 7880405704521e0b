"""Classes of characters, normalising text for comparison, and repairing what cannot be encoded."""

import unicodedata
from typing import Any, TypeVar

Value = TypeVar("Value")

# These are the insides of a regular expression's character class.
# Terminal controls except tab and new line, line separators, and halves of surrogate pairs.
CONTROL = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
BIDI = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
ZERO_WIDTH = (
    r"\xad\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200d\u2060-\u2065\u206a-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
INVISIBLE = CONTROL + BIDI + ZERO_WIDTH
EMOJI = (
    r"\u20e3\u2139\u2194-\u2199\u21a9\u21aa\u231a\u231b\u2328\u23cf\u23e9-\u23fa\u24c2"
    r"\u25aa\u25ab\u25b6\u25c0\u25fb-\u25fe\u2600-\u2775\u2794-\u27bf\u2934\u2935\u2b00-\u2bff"
    r"\u303d\u3297\u3299\U0001f000-\U0001faff"
)


def half_width(text: str) -> str:
    """Without an IME's full-width forms, or the spaces that come along with pasted text."""
    return unicodedata.normalize("NFKC", text).strip()


def fold(text: str) -> str:
    """The form in which names and words are compared.

    Stored memory keys and index terms were made with `lower`, so `casefold` would miss some.
    """
    return half_width(text).lower()


def fold_words(text: str) -> str:
    """`fold`, with one space between words."""
    return " ".join(fold(text).split())


def replace_surrogates(value: Value) -> Value:
    """A string or decoded JSON, with "?" for each lone surrogate, which UTF-8 cannot encode.

    JSON escapes and undecodable file names produce them. Call this where text enters the
    process, so that no code further in has to expect them.
    """
    result: Any = value
    if isinstance(value, str):
        result = value.encode(errors="replace").decode()
    elif isinstance(value, list):
        result = [replace_surrogates(each) for each in value]
    elif isinstance(value, dict):
        result = {replace_surrogates(key): replace_surrogates(each) for key, each in value.items()}
    return result  # type: ignore[no-any-return]
