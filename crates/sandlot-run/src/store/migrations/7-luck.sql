-- For each pair, one's score from 0 to 1 less its luck: the sum of those, and of their squares.
ALTER TABLE pairings ADD COLUMN adjusted_sum REAL NOT NULL DEFAULT 0;
ALTER TABLE pairings ADD COLUMN adjusted_squares REAL NOT NULL DEFAULT 0;
ALTER TABLE pairings ADD COLUMN is_adjusted INTEGER NOT NULL DEFAULT 0;
-- A pair whose luck is not known counts as it ended.
UPDATE pairings SET
    adjusted_sum = (SELECT total(value * key / 4.0) FROM json_each(pentanomial)),
    adjusted_squares = (SELECT total(value * key * key / 16.0) FROM json_each(pentanomial));
