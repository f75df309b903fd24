-- The warehouse's tables for models of tables. The comment after each column is stored with it.

-- What a model's search compared: each recipe, or each architecture and variant of a grid.
CREATE TABLE candidates (
    study VARCHAR,          -- The study's name.
    variant VARCHAR,        -- The recipe's name, or the combination of swept settings; see settings.
    width INTEGER,          -- Units per hidden layer.
    depth INTEGER,          -- Number of hidden layers.
    steps INTEGER,          -- The training length.
    parameters BIGINT,      -- Weights and biases of one network.
    validation_loss DOUBLE, -- crps^(2/3) × l2^(1/3), or the log loss, on all held-out rows.
    test_loss DOUBLE,       -- The same on the replicates' test rows.
    excess DOUBLE,          -- Relative excess of validation_loss over the best candidate's.
    tied BOOLEAN,           -- Whether that excess is shown to be below 5%.
    chosen BOOLEAN,         -- Whether it is the main one.
    share DOUBLE            -- Its weight in the model's mixture.
);

-- The ensembles that were trained for a model after its search: one stored fit for each recipe and fold.
CREATE TABLE model_fits (
    study VARCHAR,        -- The study's name.
    fit_id VARCHAR,       -- Hash of the table, seed, fold, architecture, training and members.
    fold INTEGER,         -- The fold that it holds out; with folds in time, a saved fit holds out none. Below 0, it holds out a block of rows.
    saved BOOLEAN,        -- Whether its networks are in the saved model; if not, they only calibrate it.
    members INTEGER,      -- The networks that were trained.
    members_used INTEGER, -- How many of them, from the first, the model or its calibration uses.
    method VARCHAR,       -- The Bayesian method.
    variant VARCHAR,      -- The recipe's name, or the combination of swept settings; see settings.
    width INTEGER,        -- Units per hidden layer.
    depth INTEGER,        -- Number of hidden layers.
    key UBIGINT,          -- The random key of its initial weights and batches.
    shard VARCHAR         -- The file with its weights, relative to the warehouse.
);

-- Out-of-fold predictions of a model and of its baselines.
CREATE TABLE predictions (
    study VARCHAR,     -- The study's name.
    predictor VARCHAR, -- model, linear, polynomial, gaussian_process or gradient_boosting.
    row BIGINT,        -- The table's row, from 1, not counting the header or empty rows.
    fold INTEGER,      -- The fold that holds it out.
    chose BOOLEAN,     -- Whether it helped to choose the model that predicts it. Only earlier releases let it.
    y DOUBLE,          -- The target.
    mean DOUBLE,       -- The prediction.
    std DOUBLE,        -- Its standard deviation, with the noise; NULL for a baseline, like the rest.
    lower DOUBLE,      -- The start of the 90% interval, calibrated on the other folds.
    upper DOUBLE,      -- Its end.
    log_density DOUBLE, -- Of the target, under the predictive distribution; at a lump, of its probability.
    crps DOUBLE,       -- Twice the mean pinball loss at the levels 0.05, 0.10 … 0.95.
    weight DOUBLE      -- The row's weight, with those of its exact copies, scaled to a mean of 1.
);

-- How often a model's intervals held the out-of-fold target, overall and by region.
CREATE TABLE coverages (
    study VARCHAR,    -- The study's name.
    position INTEGER, -- The order in which the report shows the rows.
    split_by VARCHAR, -- The column or quantity that defines the region; NULL for all rows.
    region VARCHAR,   -- Its range or category.
    level DOUBLE,     -- The nominal coverage.
    n BIGINT,         -- Rows in the region; with weights, their effective number.
    coverage DOUBLE,  -- The weighted share of those rows whose interval held the target.
    band_low DOUBLE,  -- The start of the binomial band that holds 95% of results at the nominal coverage.
    band_high DOUBLE  -- Its end.
);

-- Out-of-fold predictions of a classifier and of its baselines.
CREATE TABLE class_predictions (
    study VARCHAR,      -- The study's name.
    predictor VARCHAR,  -- model, logistic or gradient_boosting.
    row BIGINT,         -- The table's row, from 1, not counting the header or empty rows.
    fold INTEGER,       -- The fold that holds it out.
    chose BOOLEAN,      -- Whether it helped to choose the model that predicts it.
    weight DOUBLE,      -- The row's weight, with those of its exact copies, scaled to a mean of 1.
    label VARCHAR,      -- The true class.
    predicted VARCHAR,  -- The likeliest class.
    confidence DOUBLE,  -- The probability of the likeliest class.
    probability DOUBLE, -- The probability of the true class.
    set_size INTEGER,   -- The classes in the 90% set, calibrated on the other folds; NULL for a baseline.
    covered BOOLEAN     -- Whether that set holds the true class.
);

-- How much each of a model's input columns matters.
CREATE TABLE importances (
    study VARCHAR,     -- The study's name.
    input VARCHAR,     -- The column.
    importance DOUBLE, -- The rise in the held-out mean absolute error, or log loss, when it is shuffled.
    low DOUBLE,        -- The start of its 95% interval.
    high DOUBLE,       -- Its end.
    uncertainty DOUBLE -- The mean change in the predicted deviation, or entropy, when it is shuffled, as a share of that.
);

-- The partial dependence of a model's prediction on its main columns.
CREATE TABLE effects (
    study VARCHAR,   -- The study's name.
    input VARCHAR,   -- The column.
    kind VARCHAR,    -- number, date, time or category.
    label VARCHAR,   -- The class whose probability is predicted; NULL for a number.
    value DOUBLE,    -- What the column is set to: a number, days since 1970, a share of the day, or a category's index.
    written VARCHAR, -- That value in words.
    mean DOUBLE,     -- The mean prediction of a sample of rows, with the column set to it.
    low DOUBLE,      -- The least that one fold's networks give.
    high DOUBLE      -- The greatest.
);
