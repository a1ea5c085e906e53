-- Dates are YYYY-MM-DD and times HH:MM, at the site.

CREATE TABLE lesson_packs (
    student_id TEXT PRIMARY KEY,
    campus     TEXT NOT NULL,
    remaining  BIGINT NOT NULL
);

CREATE TABLE timetable (
    lesson_id TEXT NOT NULL,
    date      TEXT NOT NULL,
    campus    TEXT NOT NULL,
    class     TEXT NOT NULL,
    starts    TEXT NOT NULL,
    ends      TEXT NOT NULL,
    PRIMARY KEY (date, lesson_id)
);

CREATE TABLE lesson_flows (
    lesson_id  TEXT NOT NULL,
    student_id TEXT NOT NULL,
    date       TEXT NOT NULL,
    campus     TEXT NOT NULL,
    state      TEXT NOT NULL,
    doc_no     TEXT NOT NULL, -- of the latest transition
    PRIMARY KEY (date, lesson_id, student_id)
);

-- Lessons consumed, by our books: 1 for a deduction, -1 for a refund.
CREATE TABLE lesson_ledger (
    lesson_id  TEXT NOT NULL,
    student_id TEXT NOT NULL,
    date       TEXT NOT NULL,
    campus     TEXT NOT NULL,
    lessons    BIGINT NOT NULL,
    doc_no     TEXT NOT NULL
);
CREATE INDEX lesson_ledger_by_date ON lesson_ledger (date);

-- Lessons consumed, by the site's own books: a row for each.
CREATE TABLE site_consumption (
    lesson_id  TEXT NOT NULL,
    student_id TEXT NOT NULL,
    date       TEXT NOT NULL,
    campus     TEXT NOT NULL
);
CREATE INDEX site_consumption_by_date ON site_consumption (date, campus);

CREATE TABLE reports (
    date     TEXT NOT NULL,
    campus   TEXT NOT NULL,
    books    TEXT NOT NULL,
    attended BIGINT NOT NULL,
    consumed BIGINT NOT NULL,
    ran_at   BIGINT NOT NULL,
    PRIMARY KEY (date, campus)
);

CREATE TABLE report_findings (
    date       TEXT NOT NULL,
    campus     TEXT NOT NULL,
    lesson_id  TEXT NOT NULL,
    student_id TEXT NOT NULL,
    difference TEXT NOT NULL,
    consumed   BIGINT NOT NULL,
    PRIMARY KEY (date, campus, lesson_id, student_id)
);
