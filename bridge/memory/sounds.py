"""How a name sounds, so that マインクラフト finds Minecraft although no dictionary lists it."""

import re
import unicodedata

_SPELLING = [
    (re.compile(spelt), said)
    for spelt, said in [
        ("ph", "f"),
        ("gh", ""),
        ("t?ch", "t"),
        ("sh|th|ts|c(?=[eiy])|z", "s"),
        ("c|q", "k"),
        ("x", "ks"),
        ("l", "R"),
        ("r(?![aeiouy])", ""),  # Japanese draws out the vowel instead: server, サーバー.
        ("R", "r"),
        ("v", "b"),
        ("m(?=[bp])", "n"),
        (r"(.)\1+", r"\1"),
    ]
]
_VOWEL = re.compile("[aeiouyw]")
# With fewer consonants than this, too many words sound alike, so the vowels must agree too.
_TELLING = 3


def sound_of_latin(word: str) -> str:
    for spelt, said in _SPELLING:
        word = spelt.sub(said, word)
    consonants = _VOWEL.sub("", word)
    return consonants if len(consonants) >= _TELLING else word


def sound_of_katakana(word: str) -> str:
    # Unicode names each kana by its sound: KATAKANA LETTER SMALL YA.
    names = [unicodedata.name(kana).lower().split() for kana in word if kana not in "ーッ"]
    syllables = ["fu" if name[-1] == "hu" else name[-1].replace("zi", "ji") for name in names]
    return sound_of_latin("".join(syllables))
