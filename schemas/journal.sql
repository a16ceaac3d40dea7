-- The journal's tables, for both databases. sagabox-format(5) says what they hold.
-- Times are milliseconds since 1970. A ref is (queue << 40) + message id. `layout` is the version
-- of what a row has packed. A table's key is its first columns, and a new column goes at its end.

-- One row. `generation` changes with the routes; no new message gets an id below `floor`.
CREATE TABLE box (generation INTEGER, floor INTEGER);
INSERT INTO box VALUES (1, 1);

-- Subscriptions, ports and flows. `declared` holds a flow's settings for a port, `bound` the
-- user's. `start` is the id of the first message that was published after it was declared.
CREATE TABLE queue (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE, kind INTEGER, start INTEGER, paused INTEGER,
    outage INTEGER, probes INTEGER, probed INTEGER, declared BLOB, bound BLOB,
    layout INTEGER DEFAULT 1
);

-- Which queue wants which messages. For a glob, `type` is its start: '*', 'a.*' or 'a.b.*'.
CREATE TABLE route (
    type TEXT, queue INTEGER, seq INTEGER, pattern TEXT, role INTEGER, filter TEXT, key TEXT,
    PRIMARY KEY (type, queue, seq)
) WITHOUT ROWID;

-- The versions of each flow. `id` is (queue << 40) + version.
CREATE TABLE flow (id INTEGER PRIMARY KEY, at INTEGER, path TEXT, source BLOB);

-- Immutable runs of messages, with ids from `first`. `head` is what they share and `entries` the
-- rest; their bodies stand end to end, in `bodies` or in a blob from byte `place`, which
-- is -1 once they have been purged.
CREATE TABLE chunk (
    first INTEGER PRIMARY KEY, n INTEGER, at INTEGER, type TEXT, input INTEGER, records INTEGER,
    blob INTEGER, place INTEGER, dropped BLOB, head BLOB, entries BLOB, bodies BLOB,
    layout INTEGER DEFAULT 1, checksums BLOB
);

-- Unsettled deliveries, as runs of n within one chunk, and instances. In ready work, `due` holds
-- a rank, so that work_due gives the order of priority too.
CREATE TABLE work (
    ref INTEGER PRIMARY KEY, queue INTEGER, n INTEGER, status INTEGER, due INTEGER, since INTEGER,
    owner INTEGER, flags INTEGER, attempts INTEGER, tries INTEGER, outage_tries INTEGER,
    outage_since INTEGER, max_in_flight INTEGER, epoch INTEGER, substitute INTEGER, waiter INTEGER,
    version INTEGER, undone INTEGER, key BLOB, reason TEXT, stderr BLOB, state BLOB,
    layout INTEGER DEFAULT 1, cause INTEGER DEFAULT 0, arrived INTEGER DEFAULT 0, reply_keys BLOB,
    priority INTEGER DEFAULT 0
);
CREATE INDEX work_due ON work (queue, status, due, ref);
CREATE INDEX work_key ON work (queue, key, ref) WHERE key IS NOT NULL;
CREATE INDEX work_priority ON work (queue, status, due) WHERE priority <> 0;
CREATE INDEX work_awaited ON work (queue) WHERE waiter > 0;

-- The sum of work.n, for the rows whose message is below box.floor.
CREATE TABLE tally (
    queue INTEGER, status INTEGER, instance INTEGER, n INTEGER,
    PRIMARY KEY (queue, status, instance)
) WITHOUT ROWID;

-- The messages that were put with a key, apart from duplicates. `key` holds the type too.
CREATE TABLE put_key (key BLOB, id INTEGER, digest BLOB, PRIMARY KEY (key, id)) WITHOUT ROWID;

-- Look-ups by name: claimed files, waits, parked replies, scripts and their steps.
CREATE TABLE name (
    space INTEGER, key BLOB, ref INTEGER, seq INTEGER, at INTEGER, data BLOB,
    layout INTEGER DEFAULT 1, PRIMARY KEY (space, key, ref, seq)
) WITHOUT ROWID;

-- What an instance waited for and has not yet read: a reply, or the outcome of a delivery.
CREATE TABLE mail (
    instance INTEGER, ref INTEGER, at INTEGER, kind INTEGER, ticket INTEGER, data BLOB,
    layout INTEGER DEFAULT 1, PRIMARY KEY (instance, ref)
) WITHOUT ROWID;

-- Committed scopes that are not yet compensated. Parent 2 holds the steps that are in doubt.
CREATE TABLE undo (
    ref INTEGER, parent INTEGER, seq INTEGER, scope INTEGER, name TEXT, data BLOB,
    layout INTEGER DEFAULT 1, PRIMARY KEY (ref, parent, seq)
) WITHOUT ROWID;
CREATE INDEX undo_doubt ON undo (ref) WHERE parent = 2;

-- An instance's large values, written once so that its state stays small. Each row is a piece of
-- one, and `seq` is (the value's number << 32) + the piece's offset.
CREATE TABLE stash (
    ref INTEGER, seq INTEGER, data BLOB, layout INTEGER DEFAULT 1, checksum INTEGER DEFAULT 0,
    PRIMARY KEY (ref, seq)
);

-- The audit trail: the events that one commit added for a run of n refs.
CREATE TABLE log (
    ref INTEGER, seq INTEGER, n INTEGER, events BLOB, layout INTEGER DEFAULT 1, PRIMARY KEY (ref, seq)
) WITHOUT ROWID;
CREATE INDEX log_run ON log (ref, seq) WHERE n > 1;

-- Only in SQLite:

-- How many transactions each committer has made durable, for a client whose answer was lost. Only
-- lib/db reads it.
CREATE TABLE receipt (series INTEGER PRIMARY KEY, number INTEGER);

-- Only in PostgreSQL:

-- There, TEXT above is bytea, since it may have a NUL or be in no encoding, and must sort as it
-- does in SQLite.
ALTER TABLE chunk ALTER entries SET STORAGE EXTERNAL, ALTER bodies SET STORAGE EXTERNAL;

-- Rows change often, so pages keep room for that. With statistics, a queue that has all the rows
-- would be searched by `ref`, past all that have ended, and not by `work_due`.
ALTER TABLE work SET (fillfactor = 50, vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02),
    ALTER queue SET STATISTICS 0, ALTER status SET STATISTICS 0, ALTER due SET STATISTICS 0,
    ALTER key SET STATISTICS 0;
ALTER TABLE tally SET (fillfactor = 50, vacuum_truncate = off);
ALTER TABLE mail SET (vacuum_truncate = off);
ALTER TABLE undo SET (vacuum_truncate = off);

-- The rest stand for what a SQLite box has in its directory, and only lib/db reads them.

-- One row. `id` names the folder that each host keeps for the box.
CREATE TABLE identity (id bigint, version bigint);

-- Owners, and blobs that are being written. Each is alive while its advisory lock is held.
CREATE TABLE token (id bigint PRIMARY KEY, era timestamptz);

CREATE TABLE part (blob bigint, seq bigint, data bytea, PRIMARY KEY (blob, seq));
ALTER TABLE part ALTER data SET STORAGE EXTERNAL;

-- Who made each of the latest commits, by transaction id: for one whose answer was lost.
CREATE TABLE commits (slot bigint PRIMARY KEY, id bigint, mark bigint);
