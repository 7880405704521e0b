"""Finding words in tables that have no word index, such as old conversations."""

from collections.abc import Sequence

from bridge.memory.words import TO_KATAKANA, Word

MAX_WORDS = 24
_TO_HIRAGANA = {katakana: hiragana for hiragana, katakana in TO_KATAKANA.items()}
_TO_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def share_sql(words: Sequence[Word]) -> tuple[str, list[str]]:
    """SQL, and its values, for how much of `words` by weight the column `text` has."""
    words = words[:MAX_WORDS]
    total, parts, values = sum(word.weight for word in words), ["0"], []
    for word in words:
        spellings = _spellings(word)
        parts.append(f"{word.weight / total} * ({' OR '.join(['text LIKE ?'] * len(spellings))})")
        values += [f"%{spelling}%" for spelling in spellings]
    return f"round({' + '.join(parts)}, 3)", values


def _spellings(word: Word) -> set[str]:
    standard, *others = word.terms
    spellings = {word.written.replace("%", "_"), standard}
    # Two kana turn up by chance inside other words.
    spellings |= {s for t in others if len(t) >= 3 for s in (t, t.translate(_TO_HIRAGANA))}
    if word.written.isascii():
        cases = (word.written, word.written.upper(), word.written.title())
        spellings |= {case.translate(_TO_FULL_WIDTH) for case in cases}
    return {spelling[:100] for spelling in spellings}
