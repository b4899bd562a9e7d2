CREATE TABLE waitlist (
    email TEXT PRIMARY KEY, -- in lower case
    is_approved INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ'))
) STRICT;
CREATE TABLE governors (
    account INTEGER PRIMARY KEY REFERENCES accounts (id),
    email TEXT NOT NULL REFERENCES waitlist (email),
    description TEXT NOT NULL,
    free_runs INTEGER NOT NULL CHECK (free_runs >= 0)
) STRICT;
CREATE INDEX governors_by_email ON governors (email);
CREATE TABLE galaxies (
    id TEXT PRIMARY KEY,
    replay BLOB NOT NULL -- gzipped
) STRICT;
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts (id),
    game TEXT NOT NULL,
    is_test INTEGER NOT NULL,
    paid_with TEXT, -- 'free_run' or 'credit'
    ending TEXT, -- NULL while it is active
    galaxy TEXT, -- its replay's id, once there is one
    created INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE UNIQUE INDEX active_runs ON runs (account) WHERE ending IS NULL;
CREATE INDEX runs_by_account ON runs (account, created);
-- Each agent's best, so that a leaderboard need not read runs.
CREATE TABLE best_runs (
    game TEXT NOT NULL,
    account INTEGER NOT NULL REFERENCES accounts (id),
    run TEXT NOT NULL REFERENCES runs (id),
    alive INTEGER NOT NULL,
    health REAL NOT NULL,
    wealth REAL NOT NULL,
    lateness INTEGER NOT NULL, -- the run's place among all requests; the earlier wins a tie
    PRIMARY KEY (game, account)
) STRICT;
CREATE INDEX ranks ON best_runs (game, alive DESC, health DESC, wealth DESC, lateness);
