CREATE TABLE llm_budgets (
    owner INTEGER PRIMARY KEY REFERENCES accounts (id),
    budget_usd REAL, -- NULL for what the hub gives every user
    spent_usd REAL NOT NULL DEFAULT 0
) STRICT;
