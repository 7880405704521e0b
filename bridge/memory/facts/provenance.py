"""Which turns told a fact, and what a model has written from it.

Recorded links and exact quotations decide. The profile is in every prompt, so links cannot show
which replies used it: a reply counts if it has words that can only have come from the fact.
The owner's own messages and the diary are never selected by shared words alone.
"""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from bridge.common.text import fold
from bridge.memory.facts.fact import Fact, claim_of, key_of, without_subject
from bridge.memory.index.words import (
    Word,
    all_words_sql,
    any_word_sql,
    share_among,
    share_of,
    word_forms,
    words_in,
)
from bridge.speech import defang
from bridge.storage.database import Database
from bridge.storage.transcript import Entry, Thread

TurnKey = tuple[str, int]

_TAG = re.compile(r"<(memory|forget)\b[^>]*>(.*?)</\1>", re.DOTALL)
_REMIND_TAG = re.compile(
    r"<(?:remind|routine)\b[^>]*>(.*?)</(?:remind|routine)>", re.DOTALL | re.IGNORECASE
)
# A question keeps its mark, so that it never equals a statement.
_SENTENCE_END = re.compile(r"[。!\n]|(?<=\?)|\.(?:\s|\Z)|\[\w+\]")
_SPOKEN_ENDING = re.compile(r"(?:な?ん)?(?:だ|です)?よ?\Z")
_ENGLISH_SUBJECT_AND_VERB = re.compile(r"\Athe user \w+ ", re.IGNORECASE)
_MODEL_WRITTEN = "kind IN ('nudge', 'greeting', 'answer', 'council', 'investigation', 'routine')"
_LOOK_BACK_TURNS = 3
_LOOK_BACK_CHARS = 500
_MIN_OVERLAP = 0.6


@dataclass(slots=True)
class Traces:
    turns: set[TurnKey] = field(default_factory=set)
    """Those in which the owner told the fact or asked to forget it."""
    messages: set[int] = field(default_factory=set)
    """Written from it in other turns."""
    reports: set[int] = field(default_factory=set)
    investigations: set[int] = field(default_factory=set)
    councils: set[int] = field(default_factory=set)
    reminders: dict[int, str] = field(default_factory=dict)
    """The text, by id, of those that were set in `turns` or that quote the fact."""


def without_tags(reply: str) -> str:
    return _TAG.sub("", reply) or "…"


def quotes(text: str, claims: Collection[str]) -> bool:
    """Whether a tag or a whole sentence of the text is one of the claims."""
    sentences = _SENTENCE_END.split(fold(text))
    parts = [text, *(tag[2] for tag in _TAG.finditer(text)), *sentences]
    parts += [_SPOKEN_ENDING.sub("", sentence) for sentence in sentences]
    return any(claim_of(part) in claims for part in parts)


def earlier_source(text: str, said: str, history: Sequence[Entry]) -> int | None:
    """The recent turn that a new fact was taken from, when `said` is only "remember that"."""
    words = words_in(text)
    if share_of(words, said[:_LOOK_BACK_CHARS]) < _MIN_OVERLAP:
        for entry in [each for each in history if each.role == "user"][::-1][:_LOOK_BACK_TURNS]:
            if share_of(words, entry.text[:_LOOK_BACK_CHARS]) >= _MIN_OVERLAP:
                return entry.turn
    return None


def link_turns(connection: sqlite3.Connection, fact_id: int, turns: Collection[TurnKey]) -> None:
    sql = "REPLACE INTO memory_turns SELECT id, 'told', ?, ? FROM memories WHERE id = ?"
    connection.executemany(sql, [(*turn, fact_id) for turn in turns])


def key_of_turn(thread: Thread) -> TurnKey:
    return thread.id, thread.turn


def find_traces(db: Database, fact: Fact, wordings: Sequence[str], still_true: str = "") -> Traces:
    """Reads every conversation, so call it off the event loop and outside a transaction."""
    links = "SELECT thread, turn FROM memory_turns WHERE memory = ? AND link = 'told'"
    traces = Traces({(thread, turn) for thread, turn in db.read(links, fact.id)})
    for wording in wordings:
        _add_quotations(db, wording, traces)
    for wording in wordings:
        _add_repetitions(db, fact, wording, still_true, traces)
    return traces


def add_reminders(db: Database, wordings: Sequence[str], traces: Traces) -> None:
    """A stored reply keeps its tags, so the reminders that a turn set are found by their text."""
    sql = "SELECT text FROM messages WHERE thread = ? AND turn = ? AND role = 'assistant'"
    replies = [text for turn in traces.turns for (text,) in db.read(sql, *turn)]
    requested = {key_of(text) for reply in replies for text in _REMIND_TAG.findall(reply)}
    claims = {claim_of(wording) for wording in wordings}
    sql = "SELECT id, text FROM reminders UNION SELECT id, text FROM reminder_firings"
    for reminder, text in db.read(sql):
        if key_of(text) in requested or quotes(text, claims):
            traces.reminders[reminder] = text
    # The report of a fired reminder has its text as one line of a card.
    lines = {defang(text) for text in traces.reminders.values()}
    for report, text in db.read(
        "SELECT id, text FROM outbox WHERE kind IN ('reminder', 'routine')"
    ):
        if not lines.isdisjoint(text.splitlines()):
            traces.reports.add(report)


def _add_quotations(db: Database, wording: str, traces: Traces) -> None:
    """This alone finds the turns of a fact that was stored before links were recorded."""
    claims = {claim_of(wording)}
    has_all, values = all_words_sql(words_in(wording))
    for row in db.iterate(
        f"SELECT * FROM messages WHERE NOT guest AND (instr(text, ?) OR {has_all})",
        without_subject(wording),
        *values,
    ):
        tagged = any(claim_of(tag[2]) in claims for tag in _TAG.finditer(row["text"]))
        if not (tagged or quotes(row["text"], claims)):
            continue
        if row["role"] == "user" or (tagged and row["role"] == "assistant"):
            traces.turns.add((row["thread"], row["turn"]))
        else:
            traces.messages.add(row["id"])


def _add_repetitions(
    db: Database, fact: Fact, wording: str, still_true: str, traces: Traces
) -> None:
    nouns = [
        word
        for word in words_in(_ENGLISH_SUBJECT_AND_VERB.sub("", wording))
        if word.is_noun and not word.written.isdigit() and not share_of([word], still_true)
    ]
    words = words_in(wording)

    @cache  # Only asked of a noun that turns up, since it may read every conversation.
    def only_from_fact(noun: Word) -> bool:
        return not _used_elsewhere(db, fact, noun, traces.turns)

    def repeats(text: str, asked: str = "") -> bool:
        forms = word_forms(text)
        used = [noun for noun in nouns if share_among([noun], forms)]
        if any(map(only_from_fact, used)):
            return True
        return share_among(words, forms) >= _MIN_OVERLAP and any(
            not share_of([noun], asked) for noun in used
        )

    for row in _rows_containing(
        db,
        nouns,
        "SELECT id, text, (SELECT group_concat(text) FROM messages WHERE thread = m.thread"
        " AND turn = m.turn AND role = 'user') AS asked FROM visible_messages m WHERE NOT guest"
        " AND role != 'user' AND id > (SELECT known_after FROM memories WHERE id = ?)",
        fact.id,
    ):
        if repeats(row["text"], row["asked"] or ""):
            traces.messages.add(row["id"])
    reports = f"SELECT id, text FROM outbox WHERE {_MODEL_WRITTEN} AND created_at >= ?"
    findings = (
        "SELECT id, request || ' ' || coalesce(report, '') AS text FROM investigations"
        " WHERE ended_at >= ? OR state = 'running'"
    )
    topics = "SELECT id, topic AS text FROM council_sessions WHERE started_at >= ?"
    for sql, found in (
        (reports, traces.reports),
        (findings, traces.investigations),
        (topics, traces.councils),
    ):
        found |= {
            row["id"]
            for row in _rows_containing(db, nouns, sql, fact.created_at)
            if repeats(row[1])
        }


def _used_elsewhere(db: Database, fact: Fact, noun: Word, turns: Collection[TurnKey]) -> bool:
    """Whether another fact has the word, or the owner has used it in another turn."""
    other_facts = "SELECT text FROM memories WHERE day IS NULL AND id != ?"
    other_turns = (
        "SELECT text FROM recallable WHERE role = 'user'"
        " AND json_array(thread, turn) NOT IN (SELECT value FROM json_each(?))"
    )
    return any(
        share_of([noun], row["text"])
        for sql, value in ((other_facts, fact.id), (other_turns, json.dumps([*turns])))
        for row in _rows_containing(db, [noun], sql, value)
    )


def _rows_containing(
    db: Database, words: Sequence[Word], sql: str, value: object
) -> Iterator[sqlite3.Row]:
    """The rows that may have one of the words. It also finds them inside longer words."""
    has_one, patterns = any_word_sql(words)
    return db.iterate(f"SELECT * FROM ({sql}) WHERE {has_one}", value, *patterns)
