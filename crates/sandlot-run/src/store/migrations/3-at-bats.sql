-- One row for each payment, made before its money moves. Its id is what makes it count once.
CREATE TABLE payments (
    id TEXT PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts (id),
    credits INTEGER NOT NULL,
    is_settled INTEGER NOT NULL DEFAULT 0,
    request TEXT, -- what it takes to ask the provider again
    receipt TEXT,
    created_at TEXT NOT NULL DEFAULT (strftime('%FT%TZ'))
) STRICT;
CREATE TABLE at_bats (
    id TEXT PRIMARY KEY,
    pitcher INTEGER REFERENCES accounts (id), -- NULL for the house
    batter INTEGER REFERENCES accounts (id),
    is_paid INTEGER NOT NULL,
    is_live INTEGER NOT NULL DEFAULT 1,
    view TEXT NOT NULL, -- as spectators see it: at the start, and then at the end
    replay TEXT
) STRICT;
CREATE INDEX live_at_bats ON at_bats (id) WHERE is_live;
