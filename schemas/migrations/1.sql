-- From format 1 to the tables of journal.sql, in the same dialect. lib/journal/migrate.c then
-- rewrites the rows. A new column goes at the end of its table, here and there, with the same
-- DEFAULT: the rows of an old backup are loaded into the new tables, and get that too.

ALTER TABLE work RENAME COLUMN lates TO outage_tries;
ALTER TABLE work RENAME COLUMN late TO outage_since;
ALTER TABLE work RENAME COLUMN company TO max_in_flight;
ALTER TABLE work ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE work ADD COLUMN cause INTEGER DEFAULT 0;
ALTER TABLE work ADD COLUMN arrived INTEGER DEFAULT 0;
ALTER TABLE work ADD COLUMN reply_keys BLOB;
ALTER TABLE work ADD COLUMN priority INTEGER DEFAULT 0;
CREATE INDEX work_priority ON work (queue, status, due) WHERE priority <> 0;

ALTER TABLE queue ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE chunk ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE name ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE mail ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE undo ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE stash ADD COLUMN layout INTEGER DEFAULT 1;
ALTER TABLE log ADD COLUMN layout INTEGER DEFAULT 1;

ALTER TABLE chunk ADD COLUMN checksums BLOB;
ALTER TABLE stash ADD COLUMN checksum INTEGER DEFAULT 0;

CREATE TABLE put_key (key BLOB, id INTEGER, digest BLOB, PRIMARY KEY (key, id)) WITHOUT ROWID;

-- Only in SQLite:

CREATE TABLE receipt (series INTEGER PRIMARY KEY, number INTEGER);

-- Only in PostgreSQL:

-- An older tool that had lost its connection does not look at the format when it comes back. Each
-- of its commits writes to this table, so under a new name none of them can succeed.
ALTER TABLE stamp RENAME TO commits;
ALTER INDEX stamp_pkey RENAME TO commits_pkey;

-- Every role that could use the box must be able to use its new table, whoever has upgraded it.
DO $$ DECLARE command text; BEGIN FOR command IN
    SELECT format('ALTER TABLE put_key OWNER TO %s', relowner::regrole)
    FROM pg_class WHERE oid = 'name'::regclass
    UNION ALL
    SELECT format('GRANT %s ON put_key TO %s', privilege_type,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(relacl) WHERE oid = 'name'::regclass
LOOP EXECUTE command; END LOOP; END $$;
