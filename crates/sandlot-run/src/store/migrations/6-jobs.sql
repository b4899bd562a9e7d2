-- `episodes` is made anew below, while `episode_files` refers to it.
PRAGMA defer_foreign_keys = ON;

ALTER TABLE tokens ADD COLUMN is_operator INTEGER NOT NULL DEFAULT 0;

-- Signs the links that open a file or a page without a token.
CREATE TABLE link_key (key TEXT NOT NULL) STRICT;
INSERT INTO link_key VALUES (hex(randomblob(32)));

-- One row for each version.
CREATE TABLE games (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    origin TEXT NOT NULL, -- `bundled`, `operator` or `upload`
    owner INTEGER REFERENCES accounts (id), -- only an upload has one
    state TEXT NOT NULL DEFAULT 'certified', -- or `queued`, `failed` or `removed`
    is_public INTEGER NOT NULL DEFAULT 1,
    is_canonical INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    certification INTEGER, -- its latest job of that kind
    path TEXT, -- of an operator's manifest
    report TEXT,
    manifest TEXT NOT NULL
) STRICT;
CREATE INDEX games_by_name ON games (replace(name, '-', '_'));

-- The images and the blobs that an uploaded game needs.
CREATE TABLE game_parts (
    part TEXT NOT NULL, -- an image's id, or a digest
    game TEXT NOT NULL REFERENCES games (id),
    PRIMARY KEY (part, game)
) STRICT;

CREATE TABLE game_secrets (
    game TEXT NOT NULL, -- its name
    name TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    updated_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    sealed BLOB NOT NULL,
    PRIMARY KEY (game, name)
) STRICT;

ALTER TABLE leagues ADD COLUMN game_id TEXT REFERENCES games (id);
UPDATE leagues SET game_id = 'cow_' || iif(manifest IS NULL, game, lower(hex(randomblob(16))));
-- A hub writes the versions and the manifests of bundled games whenever it starts.
INSERT INTO games (id, name, version, origin, created_at, path, manifest)
SELECT game_id, game, '', iif(manifest IS NULL, 'bundled', 'operator'), min(created_at),
    manifest ->> 'path', coalesce(manifest ->> 'text', '{}')
FROM leagues GROUP BY game_id;
UPDATE games SET version = coalesce(manifest -> 'game' ->> 'version', '') WHERE json_valid(manifest);
ALTER TABLE leagues DROP COLUMN manifest;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL, -- `request`, `round`, `game_certification` or `entrant_certification`
    game TEXT NOT NULL REFERENCES games (id),
    owner INTEGER REFERENCES accounts (id), -- whose share of the hub it uses; NULL for a round
    league TEXT REFERENCES leagues (id), -- of a round
    number INTEGER, -- a round's own; for an entrant's certification, the entrant
    is_private INTEGER NOT NULL DEFAULT 0,
    idempotency_key TEXT,
    -- How many of its episodes have each status. A trigger keeps these and the next three.
    pending INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0,
    completed INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    cancelled INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    started_at TEXT,
    completed_at TEXT,
    status TEXT AS (CASE
        WHEN pending + running > 0 THEN iif(started_at IS NULL, 'pending', 'running')
        WHEN cancelled > 0 AND (kind != 'round' OR completed + failed = 0) THEN 'cancelled'
        WHEN completed = 0 THEN 'failed'
        ELSE 'completed' END),
    error TEXT,
    file_bytes INTEGER NOT NULL DEFAULT 0, -- as stored; 0 again once they have expired
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    spec TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX open_jobs ON jobs (owner) WHERE pending + running > 0;
CREATE INDEX jobs_by_revision ON jobs (revision);
CREATE INDEX jobs_by_owner ON jobs (owner, kind);
CREATE INDEX rounds ON jobs (league) WHERE kind = 'round';
CREATE INDEX jobs_with_files ON jobs (owner, completed_at, file_bytes) WHERE file_bytes > 0;
CREATE UNIQUE INDEX idempotency_keys ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- What an episode means to its league, once it counts there.
CREATE TABLE league_episodes (
    turn INTEGER PRIMARY KEY, -- the order in which they came to count
    id INTEGER NOT NULL UNIQUE REFERENCES episodes (id),
    one INTEGER NOT NULL REFERENCES entrants (id),
    other INTEGER NOT NULL REFERENCES entrants (id),
    pair INTEGER NOT NULL,
    side INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    UNIQUE (one, other, pair, side)
) STRICT;
INSERT INTO league_episodes SELECT id, id, one, other, pair, side, outcome, created_at FROM episodes;
CREATE INDEX league_episodes_by_one ON league_episodes (one, id);
CREATE INDEX league_episodes_by_other ON league_episodes (other, id);

DROP TABLE episodes;
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES jobs (id),
    number INTEGER NOT NULL, -- in its job, from 1
    status TEXT NOT NULL DEFAULT 'pending',
    revision INTEGER NOT NULL DEFAULT 0, -- its job's, when its status last changed
    seats TEXT NOT NULL,
    outcome TEXT,
    files TEXT NOT NULL DEFAULT '{}', -- the size of each; they stay listed once they have expired
    record TEXT, -- for a comparison
    UNIQUE (job, number)
) STRICT;
CREATE INDEX episodes_by_revision ON episodes (job, revision);
CREATE INDEX pending_episodes ON episodes (job) WHERE status = 'pending';

CREATE TABLE appearances (
    policy TEXT NOT NULL REFERENCES policies (id),
    episode INTEGER NOT NULL REFERENCES episodes (id),
    PRIMARY KEY (policy, episode)
) STRICT, WITHOUT ROWID;

-- The ratings of a league's entrants, as its rounds ended.
CREATE TABLE ratings (
    entrant INTEGER NOT NULL REFERENCES entrants (id),
    round INTEGER NOT NULL,
    at TEXT NOT NULL,
    rating REAL NOT NULL,
    error REAL NOT NULL,
    PRIMARY KEY (entrant, round)
) STRICT, WITHOUT ROWID;

ALTER TABLE entrants ADD COLUMN notes TEXT; -- why its owner retired it

-- The first pairs of all of a league's pairings become its first round, and so on.
INSERT INTO jobs (kind, game, league, number, completed, failed, started_at, completed_at, created_at)
SELECT 'round', game_id, league, pair, sum(outcome ->> 'fault' IS NULL), sum(outcome ->> 'fault' IS NOT NULL),
    min(played.created_at), max(played.created_at), min(played.created_at)
FROM league_episodes played JOIN entrants ON entrants.id = one JOIN leagues ON leagues.id = league
GROUP BY league, pair ORDER BY pair;

CREATE INDEX rounds_by_number ON jobs (league, number);
INSERT INTO episodes (id, job, number, status, seats, outcome, files)
SELECT played.id, jobs.id, row_number() OVER (PARTITION BY jobs.id ORDER BY played.id),
    iif(outcome ->> 'fault' IS NULL, 'completed', 'failed'),
    (SELECT json_group_array(json_object('label', label, 'policy', policy, 'owner', seated.owner, 'entrant', seated.id) ORDER BY key)
        FROM json_each(outcome, '$.sides') JOIN entrants seated ON seated.id = iif(value = 0, one, other)),
    json_object('seed', outcome -> 'seed', 'scores', outcome -> 'scores',
        'error_type', outcome -> 'fault' -> 'error_type', 'error', outcome -> 'fault' -> 'error_type'),
    -- A gzip file ends in the size of its content, lowest byte first.
    (SELECT json_group_object(name, json('0x' || hex(substr(gzip, -1, 1)) || hex(substr(gzip, -2, 1))
        || hex(substr(gzip, -3, 1)) || hex(substr(gzip, -4, 1)))) FROM episode_files WHERE episode = played.id)
FROM league_episodes played JOIN entrants ON entrants.id = one
JOIN jobs ON jobs.league = entrants.league AND jobs.number = pair;
DROP INDEX rounds_by_number;

INSERT INTO appearances
SELECT DISTINCT value ->> 'policy', episodes.id FROM episodes, json_each(seats) WHERE value ->> 'policy' IS NOT NULL;
UPDATE jobs SET file_bytes = (
    SELECT coalesce(sum(length(gzip)), 0) FROM episodes JOIN episode_files ON episode = id WHERE job = jobs.id);

CREATE TRIGGER count_episodes AFTER UPDATE OF status ON episodes WHEN old.status != new.status BEGIN
    UPDATE jobs SET
        pending = pending + (new.status = 'pending') - (old.status = 'pending'),
        running = running + (new.status = 'running') - (old.status = 'running'),
        completed = completed + (new.status = 'completed'),
        failed = failed + (new.status = 'failed'),
        cancelled = cancelled + (new.status = 'cancelled'),
        revision = (SELECT max(revision) + 1 FROM jobs),
        started_at = coalesce(started_at, iif(new.status = 'running', strftime('%FT%TZ'), NULL))
    WHERE id = new.job;
    UPDATE jobs SET completed_at = strftime('%FT%TZ') WHERE id = new.job AND pending + running = 0;
    UPDATE episodes SET revision = (SELECT revision FROM jobs WHERE id = new.job) WHERE id = new.id;
END;
