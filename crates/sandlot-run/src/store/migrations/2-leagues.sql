CREATE TABLE accounts (
    id INTEGER PRIMARY KEY, -- from 1; the owner of policies
    kind TEXT NOT NULL, -- which of the hub's doors it opens
    uuid TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    credits INTEGER NOT NULL DEFAULT 0 CHECK (credits >= 0),
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ'))
) STRICT;
CREATE UNIQUE INDEX user_names ON accounts (name) WHERE kind = 'user';
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts (id),
    sha256 TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ'))
) STRICT;
CREATE TABLE images (
    id TEXT PRIMARY KEY,
    owner INTEGER NOT NULL REFERENCES accounts (id),
    name TEXT NOT NULL,
    client_hash TEXT NOT NULL,
    recipe TEXT, -- NULL once its blobs are gone
    is_loaded INTEGER NOT NULL DEFAULT 0, -- the engine may have it
    created INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE INDEX images_by_owner ON images (owner, client_hash);
CREATE TABLE leagues (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    game TEXT NOT NULL,
    terms TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0, -- raised by whatever changes the leaderboard
    is_closed INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    manifest TEXT -- NULL for a bundled game
) STRICT;
CREATE TABLE entrants (
    id INTEGER PRIMARY KEY,
    league TEXT NOT NULL REFERENCES leagues (id),
    policy TEXT REFERENCES policies (id), -- NULL for one of the game's own players
    owner INTEGER REFERENCES accounts (id),
    label TEXT NOT NULL,
    status TEXT NOT NULL,
    report TEXT, -- of its certification, for its owner
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    UNIQUE (policy, league)
) STRICT;
CREATE INDEX entrants_by_status ON entrants (status, league);
-- Sums, so that a leaderboard need not read episodes.
CREATE TABLE pairings (
    one INTEGER NOT NULL REFERENCES entrants (id),
    other INTEGER NOT NULL REFERENCES entrants (id),
    pentanomial TEXT NOT NULL DEFAULT '[0,0,0,0,0]', -- the pairs, by one's points
    played INTEGER NOT NULL DEFAULT 0, -- void pairs too
    is_due INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (one, other)
) STRICT;
CREATE INDEX pairings_by_other ON pairings (other);
CREATE INDEX due_pairings ON pairings (played) WHERE is_due;
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY,
    one INTEGER NOT NULL REFERENCES entrants (id),
    other INTEGER NOT NULL REFERENCES entrants (id),
    pair INTEGER NOT NULL,
    side INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ')),
    UNIQUE (one, other, pair, side)
) STRICT;
CREATE INDEX episodes_by_one ON episodes (one);
CREATE INDEX episodes_by_other ON episodes (other);
CREATE TABLE episode_files (
    episode INTEGER NOT NULL REFERENCES episodes (id),
    name TEXT NOT NULL,
    gzip BLOB NOT NULL,
    PRIMARY KEY (episode, name)
) STRICT;
