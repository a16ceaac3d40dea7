-- The journal's tables in a PostgreSQL box, in the schema sagabox. sqlite.sql says what they hold.
-- Text is bytea, since it may have a NUL or be in no encoding, and must sort as it does in SQLite.

CREATE TABLE box (generation bigint, floor bigint);
INSERT INTO box VALUES (1, 1);

CREATE TABLE queue (
    id bigint PRIMARY KEY, name bytea UNIQUE, kind bigint, start bigint, paused bigint,
    outage bigint, probes bigint, probed bigint, declared bytea, bound bytea, layout bigint DEFAULT 1
);

CREATE TABLE route (
    type bytea, queue bigint, seq bigint, pattern bytea, role bigint, filter bytea, key bytea,
    PRIMARY KEY (type, queue, seq)
);

CREATE TABLE flow (id bigint PRIMARY KEY, at bigint, path bytea, source bytea);

CREATE TABLE chunk (
    first bigint PRIMARY KEY, n bigint, at bigint, type bytea, input bigint, records bigint,
    blob bigint, place bigint, dropped bytea, head bytea, entries bytea, bodies bytea, layout bigint DEFAULT 1
);
ALTER TABLE chunk ALTER entries SET STORAGE EXTERNAL, ALTER bodies SET STORAGE EXTERNAL;

-- Rows change often, so pages keep room for that. With statistics, a queue that has all the rows
-- would be searched by `ref`, past all that have ended, and not by `work_due`.
CREATE TABLE work (
    ref bigint PRIMARY KEY, queue bigint, n bigint, status bigint, due bigint, since bigint,
    owner bigint, flags bigint, attempts bigint, tries bigint, outage_tries bigint, outage_since bigint,
    max_in_flight bigint, epoch bigint, substitute bigint, waiter bigint, version bigint,
    undone bigint, key bytea, reason bytea, stderr bytea, state bytea, layout bigint DEFAULT 1,
    cause bigint DEFAULT 0, arrived bigint DEFAULT 0, reply_keys bytea
) WITH (fillfactor = 50, vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE work ALTER queue SET STATISTICS 0, ALTER status SET STATISTICS 0,
    ALTER due SET STATISTICS 0, ALTER key SET STATISTICS 0;
CREATE INDEX work_due ON work (queue, status, due, ref);
CREATE INDEX work_key ON work (queue, key, ref) WHERE key IS NOT NULL;
CREATE INDEX work_awaited ON work (queue) WHERE waiter > 0;

CREATE TABLE tally (
    queue bigint, status bigint, instance bigint, n bigint, PRIMARY KEY (queue, status, instance)
) WITH (fillfactor = 50, vacuum_truncate = off);

CREATE TABLE name (
    space bigint, key bytea, ref bigint, seq bigint, at bigint, data bytea, layout bigint DEFAULT 1,
    PRIMARY KEY (space, key, ref, seq)
);

CREATE TABLE mail (
    instance bigint, ref bigint, at bigint, kind bigint, ticket bigint, data bytea, layout bigint DEFAULT 1,
    PRIMARY KEY (instance, ref)
) WITH (vacuum_truncate = off);

CREATE TABLE undo (
    ref bigint, parent bigint, seq bigint, scope bigint, name bytea, data bytea, layout bigint DEFAULT 1,
    PRIMARY KEY (ref, parent, seq)
) WITH (vacuum_truncate = off);
CREATE INDEX undo_doubt ON undo (ref) WHERE parent = 2;

CREATE TABLE stash (ref bigint, seq bigint, data bytea, layout bigint DEFAULT 1, PRIMARY KEY (ref, seq));

CREATE TABLE log (ref bigint, seq bigint, n bigint, events bytea, layout bigint DEFAULT 1, PRIMARY KEY (ref, seq));
CREATE INDEX log_run ON log (ref, seq) WHERE n > 1;

-- The rest stand for what a SQLite box has in its directory, and only lib/db reads them.

-- One row. `id` names the folder that each host keeps for the box.
CREATE TABLE identity (id bigint, version bigint);

-- Owners, and blobs that are being written. Each is alive while its advisory lock is held.
CREATE TABLE token (id bigint PRIMARY KEY, era timestamptz);

CREATE TABLE part (blob bigint, seq bigint, data bytea, PRIMARY KEY (blob, seq));
ALTER TABLE part ALTER data SET STORAGE EXTERNAL;

-- Who made each of the latest commits, by transaction id: for one whose answer was lost.
CREATE TABLE stamp (slot bigint PRIMARY KEY, id bigint, mark bigint);
