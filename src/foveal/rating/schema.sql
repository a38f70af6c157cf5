PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;

CREATE TABLE study (design TEXT NOT NULL, locked INTEGER NOT NULL DEFAULT 0);

-- A revoked link has no token. offline_key marks a rater's answers file, and opens no page.
CREATE TABLE raters (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, "group" TEXT NOT NULL,
    experience TEXT NOT NULL, token TEXT UNIQUE, offline_key TEXT NOT NULL UNIQUE
);

-- pixels is the width of the original file.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, dataset TEXT NOT NULL, image TEXT NOT NULL,
    fold TEXT NOT NULL, patient TEXT NOT NULL, label TEXT NOT NULL, diagnosis TEXT NOT NULL,
    aspect REAL NOT NULL, pixels INTEGER NOT NULL
);

-- The original's method is ''. detail is the original with all its pixels ('' if file has them),
-- or a map's colors alone, which the page lays over the original.
CREATE TABLE images (
    case_id INTEGER NOT NULL REFERENCES cases, method TEXT NOT NULL, file TEXT NOT NULL,
    detail TEXT NOT NULL, PRIMARY KEY (case_id, method)
);

-- methods is a JSON list, in the order of the panels.
CREATE TABLE items (
    id TEXT PRIMARY KEY, rater INTEGER NOT NULL REFERENCES raters, place INTEGER NOT NULL,
    case_id INTEGER NOT NULL REFERENCES cases, methods TEXT NOT NULL, form TEXT NOT NULL,
    kind TEXT NOT NULL, arm TEXT NOT NULL, sitting INTEGER NOT NULL, UNIQUE (rater, place)
);

CREATE TABLE answers (item TEXT PRIMARY KEY REFERENCES items, answer TEXT NOT NULL, time TEXT NOT NULL);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, event TEXT NOT NULL,
    rater INTEGER REFERENCES raters, answer TEXT UNIQUE, detail TEXT NOT NULL
);
CREATE INDEX audit_events ON audit (rater, event);

CREATE TRIGGER audit_update BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;
CREATE TRIGGER audit_delete BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;
CREATE TRIGGER items_update BEFORE UPDATE ON items BEGIN SELECT RAISE(ABORT, 'the design is frozen'); END;
CREATE TRIGGER items_delete BEFORE DELETE ON items BEGIN SELECT RAISE(ABORT, 'the design is frozen'); END;
CREATE TRIGGER design_update BEFORE UPDATE OF design ON study BEGIN SELECT RAISE(ABORT, 'the design is frozen'); END;
