"""Taking a forgotten or corrected fact out of everything that a later prompt is built from."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.memory.facts.fact import Fact, claim_of, one_line
from bridge.memory.facts.provenance import Traces, TurnKey, link_turns, quotes
from bridge.memory.index.words import Word, any_word_sql, words_in
from bridge.speech import defang
from bridge.storage.chat_log import erase_quotations
from bridge.storage.transcript import correction_line

_IN_IDS = "IN (SELECT value FROM json_each(?))"
_SMALL_TALK = "kind IN ('nudge', 'greeting')"


@dataclass(frozen=True, slots=True)
class AffectedRecords:
    """What a forgetting or a correction changed besides the fact."""

    turns: int = 0
    replies: int = 0
    reports: int = 0
    diary_rewritten: Sequence[str] = ()
    diary_kept: Sequence[str] = ()
    """Days whose entry may tell of it, but which the owner edited or imported."""
    reminders_kept: Sequence[tuple[int, str]] = ()
    """The id and text of pending reminders that came from it. Only the owner cancels one."""

    def lines(self, say: Phrases) -> list[str]:
        parts = {
            "turns": self.turns,
            "replies": self.replies,
            "reports": self.reports,
            "diary_rewritten": ", ".join(self.diary_rewritten),
            "diary_kept": ", ".join(self.diary_kept),
        }
        lines = [say(f"memory.touched.{name}", what=what) for name, what in parts.items() if what]
        return lines + [
            say("memory.touched.reminder_kept", id=reminder, text=defang(text))
            for reminder, text in self.reminders_kept
        ]


def forget(
    connection: sqlite3.Connection,
    clock: Clock,
    fact: Fact,
    wordings: Sequence[str],
    traces: Traces,
) -> AffectedRecords:
    touched = _retract(connection, clock, fact, wordings, traces)
    # A card quotes only the start of a long fact.
    erase_quotations(connection, [defang(one_line(wording)[:200]) for wording in wordings])
    # A turn that is still being answered saves its reply after this.
    connection.executemany("REPLACE INTO forgotten_turns VALUES (?, ?)", traces.turns)
    erased = [*traces.messages, *_messages_of(connection, traces.turns)]
    # The owner's message may say other things too, so it is only hidden unless it is a quotation.
    connection.executemany(
        f"UPDATE messages SET text = '' WHERE id {_IN_IDS} AND (role != 'user' OR instr(text, ?))",
        [(json.dumps(erased), wording) for wording in wordings],
    )
    connection.execute("DELETE FROM memories WHERE id = ?", (fact.id,))
    connection.executemany("DELETE FROM memory_history WHERE text = ?", zip(wordings))
    # FTS5 keeps a deleted row's words until it merges its segments.
    connection.execute("INSERT INTO memories_terms (memories_terms) VALUES ('optimize')")
    return replace(touched, reminders_kept=_erase_fired_reminders(connection, traces.reminders))


def correct(
    connection: sqlite3.Connection, clock: Clock, old: Fact, text: str, traces: Traces
) -> AffectedRecords:
    """In each turn that told the old wording, one dated line with the new one takes its place."""
    told = [
        row
        for turn in traces.turns
        for row in connection.execute(
            "SELECT thread, turn, character, created_at FROM recallable"
            " WHERE thread = ? AND turn = ? LIMIT 1",
            turn,
        ).fetchall()
    ]
    touched = _retract(connection, clock, old, [old.text], traces)
    link_turns(connection, old.id, traces.turns)
    connection.executemany(
        "INSERT INTO messages (thread, turn, character, created_at, guest, role, text)"
        " VALUES (?, ?, ?, ?, 0, 'user', ?)",
        [(*row, correction_line(clock.now().date(), text)) for row in told],
    )
    return touched


def hide_late_report(connection: sqlite3.Connection, text: str) -> None:
    """For the report of a job that was withdrawn while it ran. It is delivered all the same."""
    posted = connection.execute("SELECT id FROM outbox WHERE text = ?", (text,))
    _hide_reports(connection, [], [report for (report,) in posted])


def _retract(
    connection: sqlite3.Connection,
    clock: Clock,
    fact: Fact,
    wordings: Sequence[str],
    traces: Traces,
) -> AffectedRecords:
    connection.execute("UPDATE state SET value = value + 1 WHERE key = 'retractions'")
    told = _hide(connection, _messages_of(connection, traces.turns))
    words = [word for wording in wordings or [fact.text] for word in words_in(wording)]
    replies = _hide(connection, [*traces.messages, *_replies_from(connection, [fact.id], words)])
    # The diary is written from a day's messages, except those with outside text.
    days = {
        clock.local(row["created_at"]).date().isoformat()
        for row in (*told, *replies)
        if row["outside_since"] is None and row["role"] in ("user", "assistant")
    }
    stale, kept = _diary_entries(connection, () if fact.day else days, wordings)
    replies += _hide(connection, _replies_from(connection, stale, words))
    reports = _hide_reports(connection, [fact.id, *stale], traces.reports)
    connection.executemany(
        "REPLACE INTO hidden_investigations VALUES (?)", zip(traces.investigations)
    )
    connection.executemany("DELETE FROM council_sessions WHERE id = ?", zip(traces.councils))
    for entry, day in stale.items():
        connection.execute("DELETE FROM memories WHERE id = ?", (entry,))
        connection.execute("DELETE FROM diary_days WHERE day = ?", (day,))
    turns = {(row["thread"], row["turn"]) for row in told}
    answers = [row for row in replies if row["role"] == "assistant"]
    return AffectedRecords(len(turns), len(answers), reports, sorted(stale.values()), sorted(kept))


def _erase_fired_reminders(
    connection: sqlite3.Connection, reminders: Mapping[int, str]
) -> list[tuple[int, str]]:
    """Returns the ones that are still pending."""
    ids = (json.dumps([*reminders]),)
    connection.execute(
        f"DELETE FROM reminder_firings WHERE id {_IN_IDS} AND id NOT IN (SELECT id FROM reminders)",
        ids,
    )
    pending = connection.execute(f"SELECT id FROM reminders WHERE id {_IN_IDS} ORDER BY id", ids)
    return [(reminder, reminders[reminder]) for (reminder,) in pending]


def _messages_of(connection: sqlite3.Connection, turns: Iterable[TurnKey]) -> list[int]:
    """Not the reports that were stored with a turn, which have nothing to do with it."""
    sql = "SELECT id FROM messages WHERE thread = ? AND turn = ? AND role != 'report'"
    return [message for turn in turns for (message,) in connection.execute(sql, turn)]


def _replies_from(
    connection: sqlite3.Connection, memories: Iterable[int], words: Sequence[Word]
) -> list[int]:
    """Those written with one of the memories recalled.

    A diary entry tells many things and is recalled for many turns, so a reply that had one counts
    only if it has one of the words.
    """
    has_one, patterns = any_word_sql(words)
    sql = (
        "SELECT id FROM memory_turns JOIN messages USING (thread, turn)"
        f" WHERE memory {_IN_IDS} AND link = 'recalled' AND role IN ('assistant', 'lookup')"
        f" AND (memory IN (SELECT id FROM memories WHERE day IS NULL) OR {has_one})"
    )
    return [message for (message,) in connection.execute(sql, (json.dumps([*memories]), *patterns))]


def _hide(connection: sqlite3.Connection, messages: Sequence[int]) -> list[sqlite3.Row]:
    return connection.execute(
        f"UPDATE messages SET hidden = 1 WHERE NOT hidden AND id {_IN_IDS}"
        " RETURNING thread, turn, role, outside_since, created_at",
        (json.dumps(messages),),
    ).fetchall()


def _hide_reports(
    connection: sqlite3.Connection, memories: Sequence[int], found: Collection[int]
) -> int:
    """A result that the owner asked for is still delivered. Small talk is erased."""
    reports = connection.execute(
        f"SELECT id, text FROM outbox WHERE id NOT IN hidden_reports AND (id {_IN_IDS}"
        f" OR id IN (SELECT report FROM memory_reports WHERE memory {_IN_IDS}))",
        (json.dumps([*found]), json.dumps(memories)),
    ).fetchall()
    for report, text in reports:
        connection.execute("INSERT INTO hidden_reports VALUES (?)", (report,))
        # Each thread has its own copy, which may be cut short.
        connection.execute(
            "UPDATE messages SET hidden = 1, text = ''"
            " WHERE role = 'report' AND text != '' AND instr(?, text) = 1",
            (text,),
        )
        connection.execute(
            "UPDATE outbox SET text = '', closed_at = coalesce(closed_at, created_at)"
            f" WHERE id = ? AND {_SMALL_TALK}",
            (report,),
        )
    return len(reports)


def _diary_entries(
    connection: sqlite3.Connection, days: Collection[str], wordings: Sequence[str]
) -> tuple[dict[int, str], list[str]]:
    """The entries to write again, by id, and the days of those that are the owner's own work."""
    stale, kept, claims = {}, [], {claim_of(wording) for wording in wordings}
    for entry, day, text, by_model in connection.execute(
        "SELECT id, day, text, source = 'diary' AND id NOT IN (SELECT memory FROM memory_history)"
        " FROM memories WHERE day IS NOT NULL"
    ):
        if day in days and by_model:
            stale[entry] = day
        elif day in days or (any(each in text for each in wordings) and quotes(text, claims)):
            kept.append(day)
    return stale, kept
