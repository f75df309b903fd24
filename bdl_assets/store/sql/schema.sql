-- The tables that all studies share. Each product adds its own in a tables.sql of its package.
-- The comment after each column is stored as that column's comment.

-- One row about this file.
CREATE TABLE warehouse (
    format INTEGER -- Version of the stored format.
);

-- Every study that was run, as last defined.
CREATE TABLE studies (
    study VARCHAR,            -- The study's name.
    title VARCHAR,            -- Free text from the study file.
    seed BIGINT,              -- The seed from which all of its randomness follows.
    replicates INTEGER,       -- Replicates asked for at first; datasets has those that were added.
    widths INTEGER[],         -- The grid's widths, ascending.
    depths INTEGER[],         -- The grid's depths, ascending.
    ensemble_sizes INTEGER[], -- The grid's ensemble sizes, ascending.
    definition_id VARCHAR,    -- Hash of the study's definition.
    results_id VARCHAR,       -- Hash of the definition and of the cells scored so far.
    kind VARCHAR,             -- synthetic, table, model, experiments, image or campaign.
    looks INTEGER[],          -- The replicates at which verdicts may be read, up to max_replicates.
    verdict_metrics VARCHAR[], -- The metrics by which a sweep is judged; the first leads. This and the next two are NULL for l1 and bd, on test and ood, with a margin of 0.1.
    verdict_splits VARCHAR[], -- The splits on which it is judged; the first leads.
    margin DOUBLE,            -- The share of the error below which a difference does not matter.
    own_metrics VARCHAR[],    -- Each metric of the user's own: its name, and a hash of its source.
    raced BOOLEAN             -- True if a race left some cells out, as the table race lists; otherwise NULL.
);

-- One row per dataset and replicate.
CREATE TABLE datasets (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the whole data spec, without the replicate.
    dataset_id VARCHAR, -- Hash of the spec, the replicate and the study's seed.
    signal VARCHAR,     -- The function beneath the noise, or table, or digits.
    poly_order INTEGER, -- The polynomial's order; NULL for other signals.
    noise VARCHAR,      -- The noise's distribution.
    snr_db DOUBLE,      -- Signal-to-noise ratio in decibels.
    replicate INTEGER,  -- Replicate number, from 0.
    centred BOOLEAN,    -- Whether the noise has mean 0.
    train_size INTEGER, -- Number of training points.
    seed BIGINT,        -- The study's seed.
    fresh_signal BOOLEAN, -- Whether each replicate has its own function. This and the next two are NULL for tables, digits and studies of an earlier release.
    ood VARCHAR,        -- Where the out-of-distribution points lie: beyond [-1, 1], or in a gap about 0.
    ood_reach DOUBLE    -- How far beyond, or how wide the gap.
);

-- The points of one-dimensional synthetic datasets.
CREATE TABLE points (
    dataset_id VARCHAR, -- The dataset and replicate; see datasets.
    split VARCHAR,      -- train, validation, test or ood.
    x DOUBLE,           -- The input.
    y DOUBLE,           -- The noisy target.
    signal DOUBLE       -- y without noise.
);

-- Scores of predictors that need no network.
CREATE TABLE baselines (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the data spec.
    replicate INTEGER,  -- Replicate number, from 0.
    predictor VARCHAR,  -- constant (the training mean), signal (the truth: the noise floor), shifted_signal (the floor under uncentred noise) or oracle (the exact posterior of a polynomial under Gaussian noise).
    split VARCHAR,      -- validation, test or ood.
    metric VARCHAR,     -- The metric's name.
    value DOUBLE        -- The metric's value.
);

-- Every setting of every variant, swept or not.
CREATE TABLE settings (
    study VARCHAR,   -- The study's name.
    method VARCHAR,  -- The Bayesian method.
    variant VARCHAR, -- The combination of swept settings; default if nothing is swept.
    key VARCHAR,     -- The setting's name, of [training] or of the method.
    value VARCHAR    -- Its value, as text; tuned if tuned_settings has it.
);

-- The values that [tuning] chose for each dataset, model and architecture.
CREATE TABLE tuned_settings (
    study VARCHAR,   -- The study's name.
    dataset VARCHAR, -- Label of the data spec.
    method VARCHAR,  -- The Bayesian method.
    variant VARCHAR, -- tuned, followed by any settings that are swept and not tuned.
    width INTEGER,   -- Units per hidden layer.
    depth INTEGER,   -- Number of hidden layers.
    key VARCHAR,     -- The setting's name, of [training] or of the method.
    value VARCHAR,   -- The value that was chosen, as text.
    edge VARCHAR,    -- lowest or highest if it ends its list of numbers, so that one beyond may be better; otherwise NULL.
    tried VARCHAR[]  -- The setting's list.
);

-- One row per trained model.
CREATE TABLE fits (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the data spec.
    dataset_id VARCHAR, -- The dataset and replicate; see datasets.
    fit_id VARCHAR,     -- Hash of the dataset id, method, architecture and training.
    replicate INTEGER,  -- Replicate number, from 0.
    method VARCHAR,     -- The Bayesian method.
    variant VARCHAR,    -- The combination of swept settings; see settings.
    width INTEGER,      -- Units per hidden layer. In every table, this and the next two are NULL for a method without an architecture.
    depth INTEGER,      -- Number of hidden layers.
    parameters BIGINT,  -- Weights and biases of one network.
    status VARCHAR,     -- ok, collapsed (predicts a constant) or diverged.
    engine VARCHAR,     -- The engine that trained it.
    seconds DOUBLE,     -- Its share of its batch's training time, on one thread or device.
    key UBIGINT,        -- The random key of its initial weights, batches and masks.
    shard VARCHAR,      -- The file with its weights, relative to the warehouse.
    converged BOOLEAN,  -- Whether its Markov chains converged; NULL for a method without any.
    converged_ood BOOLEAN -- The same at out-of-distribution points; NULL also where that was not measured.
);

-- What a method reports of a fit, beside its predictions.
CREATE TABLE diagnostics (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the data spec.
    replicate INTEGER,  -- Replicate number, from 0.
    method VARCHAR,     -- The Bayesian method.
    variant VARCHAR,    -- The combination of swept settings; see settings.
    width INTEGER,      -- Units per hidden layer.
    depth INTEGER,      -- Number of hidden layers.
    fit_id VARCHAR,     -- The fit; see fits.
    diagnostic VARCHAR, -- free_energy (vi); log_marginal_likelihood, last_layer (laplace); r_hat, ess, tail_ess, converged, the same four with _ood, and samples (sgld, hmc, mclmc); divergences, step_size (hmc, mclmc); acceptance (hmc); energy_variance (mclmc).
    value DOUBLE        -- Its value, 1 for true; NULL if it is not finite.
);

-- The chains of each sampler's worst fit, at the point with the largest R-hat, thinned.
CREATE TABLE traces (
    study VARCHAR,  -- The study's name.
    fit_id VARCHAR, -- The fit; see fits.
    split VARCHAR,  -- Where the point lies: train or ood.
    chain INTEGER,  -- The chain's number, from 0.
    sample INTEGER, -- The sample's number after the warmup, from 0.
    value DOUBLE    -- The standardised prediction, or a class's logit less the mean logit.
);

-- The cells of a study's grid that are not yet scored in full.
CREATE TABLE missing (
    study VARCHAR,         -- The study's name.
    method VARCHAR,        -- The Bayesian method.
    width INTEGER,         -- Units per hidden layer.
    depth INTEGER,         -- Number of hidden layers.
    ensemble_size INTEGER, -- Number of draws averaged.
    planned INTEGER,       -- Fits that the study asks for in this cell.
    untrained INTEGER,     -- Those not yet trained.
    unscored INTEGER       -- Those not yet scored at this size, the untrained included.
);

-- The cells on which a user's own method or network failed. The next run tries them again.
CREATE TABLE errors (
    study VARCHAR,     -- The study's name.
    dataset VARCHAR,   -- Label of the data spec.
    replicate INTEGER, -- Replicate number, from 0.
    method VARCHAR,    -- The Bayesian method.
    variant VARCHAR,   -- The combination of swept settings; see settings.
    width INTEGER,     -- Units per hidden layer.
    depth INTEGER,     -- Number of hidden layers.
    fit_id VARCHAR,    -- The id that the fit would have.
    message VARCHAR    -- What went wrong, with the user's own line.
);

-- One row per fit, ensemble size, split and metric.
CREATE TABLE scores (
    study VARCHAR,         -- The study's name.
    dataset VARCHAR,       -- Label of the data spec.
    poly_order INTEGER,    -- The polynomial's order; NULL for other signals.
    noise VARCHAR,         -- The noise's distribution.
    snr_db DOUBLE,         -- Signal-to-noise ratio in decibels.
    replicate INTEGER,     -- Replicate number, from 0.
    method VARCHAR,        -- The Bayesian method.
    variant VARCHAR,       -- The combination of swept settings; see settings.
    width INTEGER,         -- Units per hidden layer.
    depth INTEGER,         -- Number of hidden layers.
    ensemble_size INTEGER, -- Number of draws averaged.
    split VARCHAR,         -- validation, test or ood.
    metric VARCHAR,        -- The metric's name.
    value DOUBLE,          -- The metric's value; NULL if the fit diverged.
    fit_id VARCHAR         -- The fit; see fits.
);

-- Scores averaged over replicates.
CREATE TABLE landscape (
    study VARCHAR,         -- The study's name.
    dataset VARCHAR,       -- Label of the data spec.
    poly_order INTEGER,    -- The polynomial's order; NULL for other signals.
    noise VARCHAR,         -- The noise's distribution.
    snr_db DOUBLE,         -- Signal-to-noise ratio in decibels.
    method VARCHAR,        -- The Bayesian method.
    variant VARCHAR,       -- The combination of swept settings; see settings.
    width INTEGER,         -- Units per hidden layer.
    depth INTEGER,         -- Number of hidden layers.
    ensemble_size INTEGER, -- Number of draws averaged.
    split VARCHAR,         -- validation, test or ood.
    metric VARCHAR,        -- The metric's name.
    mean DOUBLE,           -- Mean over the replicates that have a value.
    stderr DOUBLE,         -- Its standard error; NULL with fewer than two values.
    n INTEGER,             -- Replicates that have a value, the collapsed included.
    n_collapsed INTEGER,   -- Replicates whose fit collapsed.
    n_diverged INTEGER     -- Replicates whose fit diverged; they have no value.
);

-- One row per figure drawn from a study's present results.
CREATE TABLE figures (
    study VARCHAR,  -- The study's name.
    figure VARCHAR, -- The figure's name.
    path VARCHAR,   -- Its PNG file, relative to the warehouse.
    queries VARCHAR -- The SQL that gives its data, ready to run; statements end with a semicolon.
);

-- The fits behind each figure.
CREATE TABLE figure_fits (
    study VARCHAR,  -- The study's name.
    figure VARCHAR, -- The figure's name.
    fit_id VARCHAR  -- A fit whose results it shows; see fits, or model_fits.
);

-- Verdicts on questions other than the three claims.
CREATE TABLE findings (
    study VARCHAR,      -- The study's name.
    finding VARCHAR,    -- The hypothesis's name.
    verdict VARCHAR,    -- supported, not_supported, inconclusive or exploratory.
    effect DOUBLE,      -- The effect, as the statement describes it.
    effect_low DOUBLE,  -- Its lower confidence bound.
    effect_high DOUBLE, -- Its upper confidence bound.
    replicates INTEGER, -- Replicates behind it.
    dataset VARCHAR,    -- Label of the data spec; NULL if it spans datasets.
    method VARCHAR,     -- The Bayesian method; NULL if it spans methods.
    variant VARCHAR,    -- The combination of swept settings; NULL if it spans them.
    width INTEGER,      -- Units per hidden layer; NULL if it spans widths.
    statement VARCHAR,  -- The result in a sentence, computed from the data.
    unit VARCHAR,       -- What the effect measures: share, change, gain, excess, ratio or difference.
    reason VARCHAR      -- Why nothing can be concluded, where the cause is not noise.
);
