-- The warehouse's tables for suggested experiments. The comment after each column is stored with it.

-- What a study of suggestions was asked, and what to expect. It has no row while its sheet allows no batch.
CREATE TABLE campaigns (
    study VARCHAR,           -- The study's name.
    goal VARCHAR,            -- maximize, minimize or explore.
    target VARCHAR,          -- The column of results.
    file VARCHAR,            -- The sheet of results.
    candidates_file VARCHAR, -- The file whose rows the suggestions are; it may be the same.
    best DOUBLE,             -- The best result so far; NULL for explore, or if the batch was only spread.
    outlook VARCHAR,         -- Whether more experiments are likely to gain anything, in a sentence.
    notes VARCHAR[],         -- How the table was read.
    cautions VARCHAR[]       -- Those of the notes that tell of a loss or a guess.
);

-- The experiments that have been run.
CREATE TABLE campaign_results (
    study VARCHAR, -- The study's name.
    row BIGINT,    -- The sheet's row, from 1, not counting the header or empty rows.
    y DOUBLE       -- Its result.
);

-- Every candidate. Its predictions are NULL if the batch was only spread.
CREATE TABLE campaign_candidates (
    study VARCHAR, -- The study's name.
    row BIGINT,    -- The row of the candidates' file, from 1, not counting the header or empty rows.
    mean DOUBLE,   -- The predicted result.
    lower DOUBLE,  -- The lower end of its 90% interval.
    upper DOUBLE,  -- The upper end.
    chance DOUBLE  -- The chance that it beats the best result so far; NULL for explore.
);

-- The candidates to run next.
CREATE TABLE suggestions (
    study VARCHAR,               -- The study's name.
    choice INTEGER,              -- Its place in the order of choice, from 1.
    row BIGINT,                  -- The row of the candidates' file, from 1, not counting the header or empty rows.
    cells MAP(VARCHAR, VARCHAR), -- The row as it is written, by the names of its columns.
    mean DOUBLE,                 -- The predicted result; NULL if the batch was only spread.
    lower DOUBLE,                -- The lower end of its 90% interval.
    upper DOUBLE,                -- The upper end.
    chance DOUBLE                -- The chance that it beats the best result so far; NULL for explore.
);
