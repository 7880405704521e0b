-- Forgetting holds up every other write, so what it erases must be found without reading the rest.
CREATE INDEX messages_of_reports ON messages (id) WHERE role = 'report';
CREATE INDEX chat_log_with_cards ON chat_log (id) WHERE instr(reply, '【');
CREATE INDEX findings_by_investigation ON findings (investigation);
CREATE INDEX findings_by_report ON findings (report);
