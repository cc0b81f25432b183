-- Version 1 of the state format. Columns named `body` and `head` hold JSON as text, because jsonb would reorder
-- keys and refuse NUL. Columns of type `label` are only for finding things: see rows.py.

CREATE DOMAIN label AS text COLLATE "C";

CREATE TABLE version AS SELECT 1 AS number;

CREATE TABLE definitions (digest label PRIMARY KEY, content bytea NOT NULL);

-- An owner is one open store. Its session holds an advisory lock on its id.
CREATE TABLE owners (
    id bigint PRIMARY KEY,
    expires timestamptz NOT NULL,
    server_started timestamptz NOT NULL
);

-- A killed owner's session ends at once. So does everyone's in a restart, which proves nothing about them.
CREATE VIEW live_owners AS
SELECT id FROM owners
WHERE expires > now() AND (
    server_started <> pg_postmaster_start_time()
    OR id IN (SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory')
);

CREATE TABLE leases (run label PRIMARY KEY, owner bigint NOT NULL);

CREATE TABLE runs (
    id label PRIMARY KEY,
    process label NOT NULL,
    key label,
    batch label,
    started bigint NOT NULL,
    seq bigint NOT NULL,
    status text NOT NULL,
    due bigint,
    final boolean NOT NULL,
    pruned boolean NOT NULL,
    metric numeric,
    tags text[] COLLATE "C",
    head text NOT NULL
) WITH (fillfactor = 60);  -- With room beside a row, most updates touch no index.
CREATE INDEX ON runs (started, id);
CREATE INDEX ON runs (process, started, id);
CREATE INDEX ON runs (key) WHERE key IS NOT NULL;
CREATE INDEX ON runs (batch) WHERE batch IS NOT NULL;
CREATE INDEX ON runs (status) WHERE status <> 'completed';
CREATE INDEX ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX ON runs (process, metric) WHERE metric IS NOT NULL;
CREATE INDEX ON runs USING gin (tags) WITH (fastupdate = off) WHERE tags IS NOT NULL;

CREATE TABLE records (run label, seq bigint, body text NOT NULL, cursors bigint[], PRIMARY KEY (run, seq));

CREATE TABLE logs (run label, at_ns bigint, body text NOT NULL, PRIMARY KEY (run, at_ns));

CREATE TABLE snapshots (run label PRIMARY KEY, content bytea NOT NULL);

-- Mail is pending while it has a body, and keeps its sender as long. The row stays, to catch repeats.
CREATE TABLE mail (
    receiver label,
    id label,
    whole_id text COLLATE "C" NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    sender label,
    body text,
    PRIMARY KEY (receiver, id)
);
CREATE INDEX ON mail (id);
CREATE INDEX ON mail (receiver) WHERE body IS NOT NULL;
CREATE INDEX ON mail (sender) WHERE sender IS NOT NULL;

CREATE TABLE publications (
    cursor bigint PRIMARY KEY,
    topic label NOT NULL,
    run label NOT NULL,
    at bigint NOT NULL,
    body text NOT NULL
);
CREATE INDEX ON publications (topic, cursor);
CREATE INDEX ON publications (run);

-- The highest cursor of all, and the highest that was given here rather than brought by a migration.
CREATE TABLE cursors AS SELECT 0::bigint AS highest, 0::bigint AS given;

CREATE TABLE pruned_topics (topic label PRIMARY KEY, cursor bigint NOT NULL);

-- What a migration has brought, so that repeating it does not revive what was finished and pruned since.
CREATE TABLE migrated (mark label PRIMARY KEY);

-- Setting it is a write that blocks nobody, and whose commit flushes every earlier one.
CREATE SEQUENCE flushes;
