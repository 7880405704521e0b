"""When a row is close enough to a query to be shown. `python -m bench.recall` measures these."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bridge.memory.fact import fold
from bridge.memory.matching import Matches

_ABOUT_THE_OWNER = re.compile(r"俺|僕|私|わたし|あたし|うちの|っけ|覚えて|\b(my|our|remember)\b")
_ABOUT_THE_AVATAR = re.compile(r"(?<!\w)(君|きみ|あなた)(は|の|って)|\b(your|are you)\b")


@dataclass(frozen=True, slots=True)
class Rule:
    word_weight: float
    least: float
    """Of meaning and weighted words together."""
    least_words: float
    """For a row whose meaning is not known."""
    by_coverage: bool = False
    """Long rows share words with any query, so what counts is how much of it they cover."""

    def rank(self, matches: Matches, meanings: Mapping[int, float]) -> list[int]:
        """The rows that pass, best first."""
        margins = {}
        for row in {*matches.best, *meanings}:
            words = matches.scores.get(row, 0) / (matches.possible if self.by_coverage else 1)
            if not words and not matches.has_subject:
                continue  # A greeting is near in meaning to something, but is about nothing.
            if row in meanings:
                margins[row] = meanings[row] + self.word_weight * words - self.least
            else:
                margins[row] = self.word_weight * (words - self.least_words)
        passed = [row for row, margin in margins.items() if margin >= 0]
        return sorted(passed, key=lambda row: (margins[row], row), reverse=True)


UNASKED = Rule(word_weight=0.45, least=0.41, least_words=0.44)
ASKED = Rule(word_weight=0.45, least=0.25, least_words=0.01)
PASSAGES = Rule(word_weight=0.8, least=0.5, least_words=0.3, by_coverage=True)


def rule_for(utterance: str) -> Rule:
    """People say when they are talking about themselves, and when about the listener."""
    if _ABOUT_THE_OWNER.search(fold(utterance)):
        return replace(UNASKED, least=UNASKED.least - 0.13, least_words=0.3)
    if _ABOUT_THE_AVATAR.search(fold(utterance)):
        return replace(UNASKED, least=UNASKED.least + 0.3, least_words=1.1)
    return UNASKED
