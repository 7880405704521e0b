"""The words that matter in a text, each with the spellings under which it can be found."""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from bridge.common.text import fold

MAX_WORDS = 24

# Reduces Latin spelling to a phonetic key that its katakana form shares.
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
_MIN_CONSONANTS = 3

# Sudachi refuses more than 49,149 bytes at once.
_PIECE_CHARS = 4_000
_VERB_WEIGHT = 0.5
_NOT_A_LETTER = re.compile(r"[\W_]+")
_MODEL_NUMBER = re.compile(r"[a-z0-9]++(?:[-_.][a-z0-9]++)*+")
_LATIN_NAME = re.compile(r"[a-z]{4,}")
_KATAKANA_NAME = re.compile(r"[ァ-ヴ][ァ-ヴー]{2,}")
_HIRAGANA_RUN = re.compile(r"[ぁ-ゖー]{4,}")
_KANJI = re.compile(r"[\u4e00-\u9fff]")
_KATAKANA = re.compile(r"[ァ-ヴー]{2,}")
_LATIN_WORD = re.compile(r"[a-z]{3,}")
_QUANTITY = re.compile(r"(?<![0-9a-z])(?:[0-9]{1,4}[\u4e00-\u9fff]){1,3}")
# A whole number is one unit, so that 2階 is not found in 12階.
_UNIT = re.compile(r"[0-9]+|[^\W\x00-\x7f]")
_UNIT_RUN = re.compile(r"[^\W_a-z]+")
_JAPANESE_STOP_WORDS = "ユーザー 事 物 為 訳 筈 奴 所 方 件 話 内 家"
_ENGLISH_STOP_WORDS = (
    "a about am an and any are as at be been but by can could d did do does for from had has have"
    " he her here him his how i if in is it its just ll m me my no not of on or our re s she should"
    " so some t that the their them then there they this to us user ve was we were what when where"
    " which who why will with would you your"
)
_STOP_WORDS = frozenset(f"{_JAPANESE_STOP_WORDS} {_ENGLISH_STOP_WORDS}".split())
# Sudachi takes these for nouns and verbs, though it knows most greetings as interjections.
_GREETING_WORDS = (
    "お疲れ様 御疲れ様 御苦労 御苦労様 苦労 元気 御機嫌 久し振り 御久し振り 宜しい 初めまして 休み"
    " hello hi hey bye goodbye good morning afternoon evening night goodmorning goodnight"
    " goodafternoon goodevening thanks thank thankyou ok okay yes see later again today doing going"
)
_GREETINGS = frozenset(_GREETING_WORDS.split())
_REFERRING_WORD = re.compile(r"\b(it|that|there|then|he|she|they|when|where|who)\b|[そあ]の")
_TO_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
_TO_HIRAGANA = {katakana: hiragana for hiragana, katakana in _TO_KATAKANA.items()}
_TO_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}

_per_thread = threading.local()


def _phonetic_key(word: str) -> str:
    for spelt, said in _SPELLING:
        word = spelt.sub(said, word)
    consonants = _VOWEL.sub("", word)
    return consonants if len(consonants) >= _MIN_CONSONANTS else word


def _katakana_phonetic_key(word: str) -> str:
    # Unicode names each kana by its sound: KATAKANA LETTER SMALL YA.
    names = [unicodedata.name(kana).lower().split() for kana in word if kana not in "ーッ"]
    syllables = ["fu" if name[-1] == "hu" else name[-1].replace("zi", "ji") for name in names]
    return _phonetic_key("".join(syllables))


@dataclass(frozen=True, slots=True)
class Word:
    written: str
    terms: tuple[str, ...]
    """Its standard form first, then its reading."""
    weight: float
    senses: tuple[str, ...] = ()
    """Terms that it shares with its synonyms."""

    @property
    def is_noun(self) -> bool:
        return self.weight > _VERB_WEIGHT

    @property
    def is_quantity(self) -> bool:
        return bool(_QUANTITY.fullmatch(self.written))

    @property
    def is_greeting(self) -> bool:
        return not _GREETINGS.isdisjoint(self.terms)


@cache
def _dictionary() -> Any:
    from sudachipy import Dictionary

    return Dictionary()


def _morphemes(text: str) -> Iterator[Any]:
    if not hasattr(_per_thread, "tokenizer"):  # One tokenizer cannot serve two threads.
        _per_thread.tokenizer = _dictionary().tokenizer("A")
    for start in range(0, len(text), _PIECE_CHARS):
        yield from _per_thread.tokenizer.tokenize(text[start : start + _PIECE_CHARS])


def _weight(written: str, part: tuple[str, ...]) -> float:
    if part[0] != "名詞":
        return _VERB_WEIGHT if part[0] in ("動詞", "形容詞", "形状詞") and part[1] == "一般" else 0
    if part[1] == "数詞":
        return 1 if len(written) >= 3 else 0
    if part[2] in ("副詞可能", "助数詞可能") and not _KATAKANA.fullmatch(written):
        return 0
    return 1 if len(written) > 1 else 0.6  # One character is often only a piece of a word.


def words_in(text: str) -> list[Word]:
    text = fold(text)
    return _words(text, _morphemes(text))


def _words(text: str, morphemes: Iterable[Any]) -> list[Word]:
    found: dict[str, Word] = {}
    for morpheme in morphemes:
        written, part = morpheme.surface(), morpheme.part_of_speech()
        if not (weight := _weight(written, part)) or written in _STOP_WORDS:
            continue
        standard = morpheme.normalized_form().lower()
        forms = [standard, written] if written.isascii() else [standard]
        if part[0] == "名詞" and len(reading := morpheme.reading_form()) >= 2:
            forms.append(reading.lower())
        terms = tuple(dict.fromkeys(filter(None, (_NOT_A_LETTER.sub("", f) for f in forms))))
        if terms and standard not in _STOP_WORDS:
            senses = tuple(f"≈{group}" for group in morpheme.synonym_group_ids())
            found[terms[0]] = Word(written, terms, weight, senses)
    for written in _MODEL_NUMBER.findall(text):
        joined = _NOT_A_LETTER.sub("", written)
        if not written.isalpha() and not written.isdigit():
            found.setdefault(joined, Word(written, (joined,), 1))
    for written in _QUANTITY.findall(text):
        found.setdefault(written, Word(written, (written,), _VERB_WEIGHT))
    return list(found.values())


def terms_in(text: str) -> str:
    """The text as the word index stores it."""
    text = fold(text)
    morphemes = list(_morphemes(text))
    terms = [term for word in _words(text, morphemes) for term in word.terms + word.senses]
    terms += [f"♪{_phonetic_key(name)}♪" for name in set(_LATIN_NAME.findall(text))]
    terms += _LATIN_WORD.findall(text)  # Sudachi keeps some phrases whole: raspberry pi.
    terms += [f"§{kanji}" for kanji in _KANJI.findall(text)]
    return " ".join(dict.fromkeys([*terms, *_compound_readings(morphemes), *bigrams_in(text)]))


def bigrams_in(text: str) -> list[str]:
    """Terms that find Japanese text inside a longer word, however Sudachi split either."""
    if _KANJI.fullmatch(text):
        return [f"§{text}"]
    runs = [_UNIT.findall(run) for run in _UNIT_RUN.findall(text)]
    return [f"§{first}{second}" for run in runs for first, second in pairwise(run)]


def refers_back(text: str) -> bool:
    """Whether it has a pronoun, which may stand for something in the turn before."""
    text = fold(text)
    parts = (morpheme.part_of_speech()[0] for morpheme in _morphemes(text))
    return bool(_REFERRING_WORD.search(text)) or "代名詞" in parts


def modifiers_in(text: str) -> list[Word]:
    """Nouns of time and amount, such as 火曜 and 朝. They narrow a subject, but are not one."""
    return [
        Word(morpheme.surface(), (morpheme.surface(),), _VERB_WEIGHT)
        for morpheme in _morphemes(fold(text))
        if morpheme.part_of_speech()[2] == "副詞可能"
    ]


def _compound_readings(morphemes: Iterable[Any]) -> Iterator[str]:
    """Written in kana, 図書館 or a pet called おこげ is one word, though Sudachi makes it two."""
    before = ""
    for morpheme in morphemes:
        joins = morpheme.part_of_speech()[0] in ("名詞", "接頭辞", "接尾辞")
        reading = morpheme.reading_form().translate(_TO_KATAKANA) if joins else ""
        if before and reading and _KATAKANA_NAME.fullmatch(before + reading):
            yield before + reading
        before = reading


def guesses_at(query: str) -> list[Word]:
    """Words that speech recognition, or typing without conversion, may have hidden in kana."""
    query = fold(query)
    guesses = [
        Word(name, (name, f"♪{_katakana_phonetic_key(name)}♪"), 1)
        for name in _KATAKANA_NAME.findall(query)
    ]
    for run in [] if _KANJI.search(query) else _HIRAGANA_RUN.findall(query[:40]):
        guesses += [
            Word(run[start:end], (run[start:end].translate(_TO_KATAKANA),), 1)
            for start in range(len(run))
            for end in range(start + 4, min(len(run), start + 8) + 1)
        ]
    return list(dict.fromkeys(guesses))


def share_of(words: Sequence[Word], text: str) -> float:
    """How much of `words`, by weight, the text has."""
    return share_among(words, word_forms(text))


def share_among(words: Sequence[Word], forms: set[str]) -> float:
    """`share_of`, for asking several things of a text that is split only once."""
    found = sum(word.weight for word in words if not forms.isdisjoint(word.terms))
    return found / (sum(word.weight for word in words) or 1)


def word_forms(text: str) -> set[str]:
    return {term for word in words_in(text) for term in word.terms}


def share_sql(words: Sequence[Word]) -> tuple[str, list[str]]:
    """SQL, and its values, for how much of `words` by weight the column `text` has."""
    words = words[:MAX_WORDS]
    total, parts, values = sum(word.weight for word in words), ["0"], []
    for word in words:
        condition, patterns = any_word_sql([word])
        parts.append(f"{word.weight / total} * {condition}")
        values += patterns
    return f"round({' + '.join(parts)}, 3)", values


def all_words_sql(words: Sequence[Word]) -> tuple[str, list[str]]:
    """SQL, and its values, for whether `text` has every word. It stops at the first missing one."""
    cheapest_first = sorted(words[:MAX_WORDS], key=lambda word: len(_spellings(word)))
    conditions = [any_word_sql([word]) for word in cheapest_first]
    sql = " AND ".join(condition for condition, _ in conditions) or "0"
    return sql, [pattern for _, patterns in conditions for pattern in patterns]


def any_word_sql(words: Sequence[Word]) -> tuple[str, list[str]]:
    """SQL, and its values, for whether `text` has one of the words, even inside a longer one."""
    patterns = [f"%{it}%" for word in words[:MAX_WORDS] for it in _spellings(word)]
    return f"({' OR '.join(['text LIKE ?'] * len(patterns)) or 0})", patterns


def needed_for(words: Sequence[Word], share: float) -> list[Word]:
    """A text with more than that share of `words` has one of these, so only they need be sought."""
    needed = sorted(words[:MAX_WORDS], key=lambda word: (word.weight, -len(_spellings(word))))
    total, left_out = sum(word.weight for word in needed), 0.0
    while needed and round((left_out := left_out + needed[0].weight) / total, 3) <= share:
        del needed[0]
    return needed


def _spellings(word: Word) -> set[str]:
    standard, *others = word.terms
    spellings = {word.written.replace("%", "_"), standard}
    # Two kana turn up by chance inside other words.
    spellings |= {s for t in others if len(t) >= 3 for s in (t, t.translate(_TO_HIRAGANA))}
    if word.written.isascii():
        cases = (word.written, word.written.upper(), word.written.title())
        spellings |= {case.translate(_TO_FULL_WIDTH) for case in cases}
    return {spelling[:100] for spelling in spellings}
