CREATE TABLE policies (
    id TEXT PRIMARY KEY,
    owner INTEGER NOT NULL DEFAULT 0, -- 0 is whoever uses this machine
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    spec TEXT, -- NULL once removed; the row stays, so that its number is not used again
    UNIQUE (owner, name, version)
) STRICT;
CREATE TABLE policy_files (
    policy TEXT PRIMARY KEY REFERENCES policies (id),
    content BLOB NOT NULL
) STRICT;
CREATE TABLE secrets (
    policy TEXT NOT NULL REFERENCES policies (id),
    name TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (policy, name)
) STRICT;
