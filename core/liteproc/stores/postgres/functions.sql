-- Each change is one call, so that it takes one round trip and a paused client holds no locks.

-- Jobs. Locking a waiting job hides it from workers until we commit, so that it cannot start too early to see
-- our work. One that is locked already is passed over: a spare job is harmless, and waiting could deadlock.

-- Not simply status = 'todo', for which the planner would read a whole index that it remembers as empty.
-- For the right index to serve, a run must be compared in the default collation, not in that of labels.
CREATE VIEW waiting_jobs AS
SELECT id, lock AS run, scheduled_at FROM procrastinate_jobs
WHERE status IN ('todo', 'doing') AND status <> 'doing';

CREATE FUNCTION wake(_run text, _at timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM waiting_jobs
    WHERE run = _run COLLATE "default" AND scheduled_at <= greatest(_at, clock_timestamp())
    LIMIT 1 FOR SHARE SKIP LOCKED;
    IF NOT FOUND THEN
        -- The priority is the time, so that workers take the earliest without reading past distant timers.
        PERFORM procrastinate_defer_jobs_v2(ARRAY[(
            'liteproc', 'look_at', greatest(2 ^ 31 - 1 - greatest(extract(epoch FROM _at), 0), -2 ^ 31),
            _run, NULL, jsonb_build_object('run', _run), _at, 'mutex'
        )::procrastinate_job_to_defer_v2]);
    END IF;
END $$;

-- Leave a run with the one waiting job that it needs, if any, and none before `_earliest`.
CREATE FUNCTION replan(_run text, _earliest timestamptz DEFAULT now()) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Locked first, so that we see the mail of every sender who counted on one of them.
    _stale bigint[] := ARRAY(
        SELECT id FROM waiting_jobs WHERE run = _run COLLATE "default" FOR UPDATE SKIP LOCKED);
    _at timestamptz;
BEGIN
    IF EXISTS (SELECT FROM mail WHERE receiver = _run AND body IS NOT NULL) THEN
        _at := _earliest;
    ELSE
        SELECT CASE
            WHEN status = 'running' AND NOT EXISTS (SELECT FROM leases WHERE run = _run) THEN _earliest
            -- Python, which reads the job, knows no date past the year 9999.
            WHEN due IS NOT NULL THEN greatest(_earliest, to_timestamp(least(greatest(due, 0) / 1000.0, 2.5e11)))
        END INTO _at FROM runs WHERE id = _run;
    END IF;
    IF _stale <> '{}' THEN
        DELETE FROM procrastinate_jobs WHERE id = ANY(_stale);
    END IF;
    IF _at IS NOT NULL THEN
        PERFORM wake(_run, _at);
    END IF;
END $$;

-- Hand on the runs of dead owners, and the jobs that nobody is doing. A job is replaced rather than retried:
-- a paused worker that woke would finish the retried one, and any wake-up that had come to count on it.
CREATE FUNCTION rescue(_jobs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _job record;
BEGIN
    FOR _job IN SELECT id, lock FROM procrastinate_jobs WHERE id = ANY(_jobs) FOR UPDATE SKIP LOCKED LOOP
        PERFORM procrastinate_finish_job_v1(_job.id, 'aborted', delete_job => true), replan(_job.lock);
    END LOOP;
    PERFORM release(owner, array_agg(run))
    FROM leases WHERE owner NOT IN (SELECT id FROM live_owners) GROUP BY owner;
    DELETE FROM owners WHERE expires < now();
END $$;

-- Leases.

CREATE FUNCTION renew(_owner bigint, _lease_s float) RETURNS void LANGUAGE sql AS $$
    INSERT INTO owners VALUES (_owner, now() + make_interval(secs => _lease_s), pg_postmaster_start_time())
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, server_started = excluded.server_started
$$;

CREATE FUNCTION claim(_owner bigint, _lease_s float, _runs text[]) RETURNS TABLE (claimed text, head text, pruned boolean)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM renew(_owner, _lease_s);
    DELETE FROM leases WHERE run = ANY(_runs) AND owner NOT IN (SELECT id FROM live_owners);
    INSERT INTO leases SELECT run, _owner FROM unnest(_runs) run ORDER BY run ON CONFLICT DO NOTHING;
    RETURN QUERY SELECT run::text, runs.head, runs.pruned
    FROM leases LEFT JOIN runs ON id = run WHERE run = ANY(_runs) AND owner = _owner;
END $$;

CREATE FUNCTION release(_owner bigint, _runs text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH ended AS (DELETE FROM leases WHERE run = ANY(_runs) AND owner = _owner RETURNING run)
    SELECT array_agg(run) INTO _runs FROM ended;
    PERFORM replan(run) FROM unnest(_runs) run;
END $$;

-- Records, and what they cause.

-- A caller's owner runs the child itself, with its own handlers and secrets. Workers only stand in for it.
CREATE FUNCTION post(_mail jsonb, _sender text DEFAULT NULL, _calls boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    _receivers text[];
BEGIN
    WITH posted AS (
        INSERT INTO mail (receiver, id, whole_id, sender, body)
        SELECT receiver, id, whole_id, _sender, body FROM jsonb_populate_recordset(NULL::mail, _mail)
        ON CONFLICT DO NOTHING RETURNING receiver
    )
    SELECT array_agg(DISTINCT receiver) INTO _receivers FROM posted;
    PERFORM wake(receiver, now() + _calls::int * interval '2 s') FROM unnest(_receivers) receiver;
END $$;

CREATE FUNCTION consume(_mail jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO mail (receiver, id, whole_id) VALUES (_mail ->> 'receiver', _mail ->> 'id', _mail ->> 'whole_id')
    ON CONFLICT (receiver, id) DO UPDATE SET body = NULL, sender = NULL;
END $$;

CREATE FUNCTION publish(_publications jsonb) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    _new publications;
    _last cursors;
    _cursors bigint[];
BEGIN
    -- Held until we commit, so that cursors become visible in order.
    SELECT * INTO _last FROM cursors FOR UPDATE;
    FOR _new IN SELECT * FROM jsonb_populate_recordset(NULL::publications, _publications) LOOP
        IF _new.cursor <= _last.given OR EXISTS (SELECT FROM publications WHERE cursor = _new.cursor) THEN
            _new.cursor := _last.highest + 1;
            _last.given := _new.cursor;
        END IF;
        _last.highest := greatest(_last.highest, _new.cursor);
        _cursors := _cursors || _new.cursor;
        INSERT INTO publications VALUES (_new.*);
    END LOOP;
    UPDATE cursors SET highest = _last.highest, given = _last.given;
    RETURN _cursors;
END $$;

-- Say whether the record is stored. `_again` is for an owner that does not know what became of its last try.
CREATE FUNCTION append(_again boolean, _owner bigint, _change jsonb, _body text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    _run runs := jsonb_populate_record(NULL::runs, _change -> 'run');
    _owned boolean;
    _cursors bigint[];
BEGIN
    SET LOCAL synchronous_commit = off;
    -- The fence: nobody can take the lease between this check and our commit.
    SELECT owner = _owner INTO _owned FROM leases WHERE run = _run.id FOR UPDATE;
    IF _again THEN
        PERFORM FROM records WHERE run = _run.id AND seq = _run.seq AND body = _body;
        IF FOUND THEN RETURN true; END IF;
    END IF;
    IF _owned IS NOT TRUE THEN
        RETURN false;
    ELSIF _run.seq = 1 THEN
        INSERT INTO runs VALUES (_run.*) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE runs SET seq = _run.seq, status = _run.status, due = _run.due, final = _run.final,
            metric = _run.metric, tags = _run.tags, head = _run.head
        WHERE id = _run.id AND seq = _run.seq - 1 AND NOT pruned;
    END IF;
    IF NOT FOUND THEN RETURN false; END IF;

    IF _change ? 'consumed' THEN PERFORM consume(_change -> 'consumed'); END IF;
    IF _change ? 'retimed' THEN PERFORM replan(_run.id); END IF;
    IF _change ? 'sent' THEN PERFORM post(_change -> 'sent', _run.id, (_change -> 'calls')::boolean); END IF;
    IF _change ? 'published' THEN _cursors := publish(_change -> 'published'); END IF;
    INSERT INTO records VALUES (_run.id, _run.seq, _body, _cursors);
    RETURN true;
END $$;

-- Return the ids of those that went. The caller owns them all.
CREATE FUNCTION prune(_owner bigint, _runs text[], _forget_keys boolean) RETURNS SETOF text
LANGUAGE plpgsql AS $$
BEGIN
    _runs := ARRAY(
        SELECT runs.id FROM runs JOIN leases ON run = runs.id AND owner = _owner
        WHERE runs.id = ANY(_runs) AND final AND (_forget_keys OR NOT pruned)
            AND NOT EXISTS (SELECT FROM mail WHERE receiver = runs.id AND body IS NOT NULL)
            AND NOT EXISTS (SELECT FROM mail WHERE sender = runs.id)
        FOR UPDATE OF leases);
    DELETE FROM records WHERE run = ANY(_runs);
    DELETE FROM logs WHERE run = ANY(_runs);
    DELETE FROM snapshots WHERE run = ANY(_runs);
    DELETE FROM mail WHERE receiver = ANY(_runs) AND body IS NULL;
    WITH gone AS (DELETE FROM publications WHERE run = ANY(_runs) RETURNING topic, cursor)
    INSERT INTO pruned_topics SELECT topic, max(cursor) FROM gone GROUP BY topic
    ON CONFLICT (topic) DO UPDATE SET cursor = greatest(pruned_topics.cursor, excluded.cursor);
    DELETE FROM runs WHERE id = ANY(_runs) AND (_forget_keys OR key IS NULL AND batch IS NULL);
    UPDATE runs SET pruned = true, tags = NULL WHERE id = ANY(_runs);
    RETURN QUERY SELECT unnest(_runs);
END $$;
