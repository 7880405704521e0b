CREATE TABLE reminders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so an old card cannot cancel a new one
    text TEXT NOT NULL,
    due_at REAL NOT NULL,
    repeat TEXT NOT NULL,                  -- empty, or a rule in the form that `read_repeat` gives
    start TEXT NOT NULL                    -- the local date and time that the rule counts from
);
CREATE UNIQUE INDEX reminders_by_time ON reminders (due_at, text, repeat);
