-- The warehouse's tables for sweeps. The comment after each column is stored with it.

-- Predictions of a few fits of replicate 0 along x.
CREATE TABLE curves (
    study VARCHAR,         -- The study's name.
    fit_id VARCHAR,        -- The fit; see fits.
    role VARCHAR,          -- best or cheapest (tied, with its smallest ensemble), as in recommendations; smallest; or deepest (of the narrowest).
    ensemble_size INTEGER, -- Number of draws averaged.
    x DOUBLE,              -- The input, over the training range and as far beyond as the ood points.
    mean DOUBLE,           -- Mean of the draws.
    raw_std DOUBLE,        -- Standard deviation of the draws, before calibration.
    epistemic_std DOUBLE,  -- Uncertainty about the model, scaled on validation rows.
    aleatoric_std DOUBLE   -- The noise, fitted on validation rows. The two variances add.
);

-- Observed against nominal coverage at the largest scored ensemble size, where a study compares methods.
CREATE TABLE calibration (
    study VARCHAR,      -- The study's name.
    fit_id VARCHAR,     -- The fit; see fits.
    split VARCHAR,      -- test or ood.
    level DOUBLE,       -- The nominal coverage of a central interval.
    coverage DOUBLE,    -- The share of points that it holds after scaling on validation rows.
    raw_coverage DOUBLE -- The share before that scaling.
);

-- The paper's three claims, tested on every dataset, by the metrics and on the splits of [verdicts].
CREATE TABLE verdicts (
    study VARCHAR,             -- The study's name.
    dataset VARCHAR,           -- Label of the data spec.
    method VARCHAR,            -- The Bayesian method.
    variant VARCHAR,           -- The combination of swept settings; see settings.
    claim VARCHAR,             -- optimal_depth, no_optimal_width or optimal_ensemble_size.
    metric VARCHAR,            -- The metric; l1 and bd by default.
    split VARCHAR,             -- test or ood.
    width INTEGER,             -- The width at which it is judged; NULL for no_optimal_width.
    depth INTEGER,             -- For optimal_ensemble_size, the depth that validation rows choose.
    ensemble_size INTEGER,     -- The size at which it is judged; NULL for optimal_ensemble_size.
    verdict VARCHAR,           -- supported, not_supported, inconclusive or exploratory.
    best INTEGER,              -- The winning value on the claim's axis.
    effect DOUBLE,             -- Relative gain of the best inner value over the better end; for width, of the widest over the best narrower one.
    effect_low DOUBLE,         -- Its lower confidence bound, as the verdict uses it.
    effect_high DOUBLE,        -- Its upper confidence bound, as the verdict uses it.
    replicates INTEGER,        -- Replicates that are scored along the whole axis.
    replicates_needed INTEGER, -- If unsettled, about how many in all would settle it; NULL past 10,000.
    reason VARCHAR,            -- Why nothing can be concluded, where the cause is not noise.
    statement VARCHAR          -- The result in a sentence, which says if it is about one fixed function.
);

-- Each claim over all the synthetic datasets of a model.
CREATE TABLE pooled (
    study VARCHAR,      -- The study's name.
    method VARCHAR,     -- The Bayesian method.
    variant VARCHAR,    -- The combination of swept settings; see settings.
    claim VARCHAR,      -- optimal_depth, no_optimal_width or optimal_ensemble_size.
    metric VARCHAR,     -- The metric.
    split VARCHAR,      -- test or ood.
    width INTEGER,      -- The width at which it is judged; NULL for all widths together.
    verdict VARCHAR,    -- supported, not_supported, inconclusive or exploratory.
    effect DOUBLE,      -- The gain, as in verdicts: a geometric mean over the cases.
    effect_low DOUBLE,  -- Its lower confidence bound.
    effect_high DOUBLE, -- Its upper confidence bound.
    varies_low DOUBLE,  -- The gain of a case one standard deviation below the mean, with noise taken out.
    varies_high DOUBLE, -- The same above the mean.
    cases INTEGER,      -- Rows of verdicts that it pools.
    functions INTEGER,  -- Different true signals behind them.
    replicates INTEGER, -- Replicates that all those cases have.
    reason VARCHAR,     -- Why nothing can be concluded, where the cause is not noise.
    statement VARCHAR   -- The result in a sentence.
);

-- Power laws for the best depth and the saturating width, fitted to a study's polynomials.
CREATE TABLE rules (
    study VARCHAR,   -- The study's name.
    method VARCHAR,  -- The Bayesian method.
    variant VARCHAR, -- The combination of swept settings; see settings.
    target VARCHAR,  -- depth or width.
    term VARCHAR,    -- constant, order, snr or train_size. The target is the constant times each term, as a ratio to order 5, 20 dB or 256 rows, to its exponent.
    value DOUBLE,    -- The constant or the exponent. The SNR is a ratio of variances.
    low DOUBLE,      -- The lower end of its bootstrap interval, over datasets and replicates.
    high DOUBLE      -- The upper end.
);

-- Each dataset's network by a rule that was fitted without its order, beside three others.
CREATE TABLE rule_trials (
    study VARCHAR,     -- The study's name.
    dataset VARCHAR,   -- Label of the data spec.
    method VARCHAR,    -- The Bayesian method.
    variant VARCHAR,   -- The combination of swept settings; see settings.
    choice VARCHAR,    -- rule, fixed (the nearest in the grid to width 64 and depth 3), single (the best one for all the other orders) or best (on this dataset's validation rows).
    width INTEGER,     -- Units per hidden layer.
    depth INTEGER,     -- Number of hidden layers.
    parameters BIGINT, -- Weights and biases of one network.
    excess DOUBLE      -- Relative excess of its test error over the best's, by the leading metric.
);

-- Every fully scored architecture with a fit that did not fail, at the largest ensemble size, against the best.
CREATE TABLE architectures (
    study VARCHAR,         -- The study's name.
    dataset VARCHAR,       -- Label of the data spec.
    method VARCHAR,        -- The Bayesian method.
    variant VARCHAR,       -- The combination of swept settings; see settings.
    width INTEGER,         -- Units per hidden layer.
    depth INTEGER,         -- Number of hidden layers.
    ensemble_size INTEGER, -- Number of draws averaged.
    parameters BIGINT,     -- Weights and biases of one network: its cost.
    validation_l1 DOUBLE,  -- Geometric mean over replicates; it alone decides the columns below.
    test_l1 DOUBLE,        -- Mean over replicates; a diverged fit counts as the constant predictor.
    test_stderr DOUBLE,    -- Its standard error; NULL with one replicate.
    excess DOUBLE,         -- Relative excess of validation l1 over the best architecture's.
    tied BOOLEAN,          -- Whether it is the best, or excess_high is below the margin; with one replicate, whether excess is.
    frontier BOOLEAN,      -- Whether every cheaper architecture is worse.
    information DOUBLE,    -- n log(validation MSE) + 2 hidden units, n being the training points.
    excess_high DOUBLE     -- Upper bound on the excess over the truly best architecture. A model's bounds hold all at once. NULL after a race.
);

-- What to build, chosen on validation rows (or by evidence, on training rows) and reported on test rows.
CREATE TABLE recommendations (
    study VARCHAR,         -- The study's name.
    dataset VARCHAR,       -- Label of the data spec.
    method VARCHAR,        -- The Bayesian method.
    variant VARCHAR,       -- The combination of swept settings; see settings.
    rule VARCHAR,          -- best, cheapest_tied, budget, saturating_width, information_criterion, smallest_ensemble, free_energy or marginal_likelihood.
    budget BIGINT,         -- For the rule budget, the most parameters allowed.
    width INTEGER,         -- Units per hidden layer.
    depth INTEGER,         -- Number of hidden layers.
    ensemble_size INTEGER, -- Number of draws averaged.
    parameters BIGINT,     -- Weights and biases of one network.
    test_l1 DOUBLE,        -- Mean over replicates; a diverged fit counts as the constant predictor.
    test_stderr DOUBLE,    -- Its standard error; NULL with one replicate.
    replicates INTEGER     -- Replicates behind the choice.
);

-- Test error against ensemble size m, for each width at the depth that validation l1 chooses.
CREATE TABLE ensemble_laws (
    study VARCHAR,           -- The study's name.
    dataset VARCHAR,         -- Label of the data spec.
    method VARCHAR,          -- The Bayesian method.
    variant VARCHAR,         -- The combination of swept settings; see settings.
    width INTEGER,           -- Units per hidden layer.
    depth INTEGER,           -- Number of hidden layers.
    a DOUBLE,                -- A in the least-squares fit of A + V/m to the mean of l2 squared.
    v DOUBLE,                -- V in that fit.
    r_squared DOUBLE,        -- Share of the curve's variance that the fit explains.
    inner_minima_l2 INTEGER, -- Single runs whose l2 is least at neither end of the sizes.
    inner_minima_bd INTEGER, -- Single runs whose bd is least at neither end of the sizes.
    replicates INTEGER       -- Runs in all.
);

-- Where `bdl run --race` stopped. After a race, `architectures` lists only those that got all replicates.
CREATE TABLE race (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the data spec.
    method VARCHAR,     -- The Bayesian method.
    variant VARCHAR,    -- The combination of swept settings; see settings.
    width INTEGER,      -- Units per hidden layer.
    depth INTEGER,      -- Number of hidden layers.
    replicates INTEGER, -- How many of the first replicates it got.
    planned INTEGER     -- How many the whole grid has.
);
