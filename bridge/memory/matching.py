"""Scores the rows of a shelf by the words that they share with a query."""

import heapq
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bridge.db import Database
from bridge.memory.words import guesses_at, words_in

MAX_CANDIDATES = 12
_SYNONYM_WEIGHT = 1 / 3
# In a handful of rows every word would look common.
_LEAST_ROWS = 50


@dataclass(frozen=True, slots=True)
class Matches:
    scores: dict[int, float]
    """A noun that only this row has counts 1, and a commoner one less."""
    best: list[int]
    possible: float
    """The score of a row with every word of the query."""


def match_words(db: Database, shelf: str, query: str, skip: Collection[int]) -> Matches:
    """Rows in `skip` are scored, but leave their place among the best to others."""
    size = max(db.read(f"SELECT count(*) FROM {shelf}")[0][0], _LEAST_ROWS)
    scores: dict[int, float] = {}

    def rows_with(terms: Sequence[str]) -> set[int]:
        if not terms:
            return set()
        sql = f"SELECT json_group_array(rowid) FROM {shelf}_terms(?)"
        return set(json.loads(db.read(sql, " OR ".join(f'"{term}"' for term in terms))[0][0]))

    def credit(rows: set[int], weight: float, holders: int) -> float:
        worth = weight * _rarity(max(holders, 1), size) / _rarity(1, size)
        for row in rows:
            scores[row] = scores.get(row, 0) + worth
        return worth

    possible, known = 0.0, set()
    for word in words_in(query):
        rows, alike = rows_with(word.terms), rows_with(word.senses)
        possible += credit(rows, word.weight, len(rows))
        credit(alike - rows, word.weight * _SYNONYM_WEIGHT, len(alike))
        if rows:
            known.add(word.written)
    for guess in guesses_at(query):
        if guess.written not in known:
            rows = rows_with(guess.terms)
            credit(rows, guess.weight, len(rows))
    best = heapq.nlargest(MAX_CANDIDATES, scores.keys() - skip, key=scores.__getitem__)
    return Matches(scores, best, possible)


def _rarity(holders: int, size: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(size - holders, 0) + 0.5) / (holders + 0.5))
