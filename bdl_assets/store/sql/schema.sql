-- The warehouse. The comment after each column is stored as that column's comment.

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
    kind VARCHAR,             -- synthetic, table, model, experiments or image; NULL until an older study is run again.
    looks INTEGER[]           -- The replicates at which verdicts may be read, up to max_replicates; NULL likewise.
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
    seed BIGINT         -- The study's seed.
);

-- The points of one-dimensional synthetic datasets.
CREATE TABLE points (
    dataset_id VARCHAR, -- The dataset and replicate; see datasets.
    split VARCHAR,      -- train, validation, test or ood.
    x DOUBLE,           -- The input.
    y DOUBLE,           -- The noisy target.
    signal DOUBLE       -- y without noise.
);

-- Scores of two predictors that need no training.
CREATE TABLE baselines (
    study VARCHAR,      -- The study's name.
    dataset VARCHAR,    -- Label of the data spec.
    replicate INTEGER,  -- Replicate number, from 0.
    predictor VARCHAR,  -- constant (the training mean) or signal (the truth: the noise floor).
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
    value VARCHAR    -- Its value, as text.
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
    width INTEGER,      -- Units per hidden layer.
    depth INTEGER,      -- Number of hidden layers.
    parameters BIGINT,  -- Weights and biases of one network.
    status VARCHAR,     -- ok, collapsed (predicts a constant) or diverged.
    engine VARCHAR,     -- The engine that trained it.
    seconds DOUBLE,     -- Its share of its batch's training time, on one thread or device.
    key UBIGINT,        -- The random key of its initial weights, batches and masks.
    shard VARCHAR,      -- The file with its weights, relative to the warehouse.
    converged BOOLEAN   -- Whether its Markov chains converged; NULL for a method without any.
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
    diagnostic VARCHAR, -- free_energy (vi); log_marginal_likelihood, last_layer (laplace); r_hat, ess, converged (sgld, hmc); divergences, acceptance, step_size (hmc).
    value DOUBLE        -- Its value, 1 for true; NULL if it is not finite.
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

-- Predictions of a few fits of replicate 0 along x, at their largest scored ensemble size.
CREATE TABLE curves (
    study VARCHAR,         -- The study's name.
    fit_id VARCHAR,        -- The fit; see fits.
    role VARCHAR,          -- best (by validation l1), smallest, or deepest (of the narrowest).
    ensemble_size INTEGER, -- Number of draws averaged.
    x DOUBLE,              -- The input, from -1.1 to 1.1.
    mean DOUBLE,           -- Mean of the draws.
    raw_std DOUBLE,        -- Standard deviation of the draws, before calibration.
    epistemic_std DOUBLE,  -- The model's own uncertainty, scaled on validation rows.
    aleatoric_std DOUBLE   -- The noise, fitted on validation rows. The two variances add.
);

-- Promised against reached coverage at the largest scored ensemble size, where a study compares methods.
CREATE TABLE calibration (
    study VARCHAR,      -- The study's name.
    fit_id VARCHAR,     -- The fit; see fits.
    split VARCHAR,      -- test or ood.
    level DOUBLE,       -- The share of points that a central interval promises to hold.
    coverage DOUBLE,    -- The share that it holds after scaling on validation rows.
    raw_coverage DOUBLE -- The share before that scaling.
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
    fit_id VARCHAR  -- A fit whose results it shows; see fits.
);

-- The paper's three claims, tested on every dataset, on l1 and bd, on test and ood points.
CREATE TABLE verdicts (
    study VARCHAR,             -- The study's name.
    dataset VARCHAR,           -- Label of the data spec.
    method VARCHAR,            -- The Bayesian method.
    variant VARCHAR,           -- The combination of swept settings; see settings.
    claim VARCHAR,             -- optimal_depth, no_optimal_width or optimal_ensemble_size.
    metric VARCHAR,            -- l1 or bd.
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
    reason VARCHAR             -- Why nothing can be concluded, where the cause is not noise.
);

-- Every architecture that learnt and is scored in full, at the largest ensemble size, against the best.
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
    tied BOOLEAN,          -- Whether that excess is shown to be below 10%; with one replicate, merely seen to be.
    frontier BOOLEAN,      -- Whether every cheaper architecture is worse.
    information DOUBLE     -- n log(validation MSE) + 2 hidden units, n being the training points.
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
    statement VARCHAR   -- The result in a sentence, computed from the data.
);

-- What a model's search compared: one network of each architecture and training length.
CREATE TABLE candidates (
    study VARCHAR,          -- The study's name.
    variant VARCHAR,        -- The combination of swept settings; see settings.
    width INTEGER,          -- Units per hidden layer.
    depth INTEGER,          -- Number of hidden layers.
    steps INTEGER,          -- The training length.
    parameters BIGINT,      -- Weights and biases of one network.
    validation_loss DOUBLE, -- l1^0.8 × exp(nll)^0.2, as a geometric mean over folds; it alone decides the choice.
    test_loss DOUBLE,       -- The same on test folds.
    excess DOUBLE,          -- Relative excess of validation_loss over the best candidate's.
    tied BOOLEAN,           -- Whether that excess is shown to be below 5%.
    chosen BOOLEAN          -- Whether it is the tied one with the fewest parameters, and then steps.
);

-- Out-of-fold predictions of a model and of its baselines.
CREATE TABLE predictions (
    study VARCHAR,     -- The study's name.
    predictor VARCHAR, -- model, linear, polynomial, gaussian_process or gradient_boosting.
    row BIGINT,        -- The table's row, from 1, not counting the header or empty rows.
    fold INTEGER,      -- The fold that holds it out.
    chose BOOLEAN,     -- Whether it was a validation row of the search.
    y DOUBLE,          -- The target.
    mean DOUBLE,       -- The prediction.
    std DOUBLE,        -- Its standard deviation, with the noise; NULL for a baseline, like the rest.
    lower DOUBLE,      -- The start of the 90% interval, calibrated on the other folds.
    upper DOUBLE,      -- Its end.
    log_density DOUBLE -- Of the target, under the predictive distribution.
);

-- How often a model's intervals held the out-of-fold target, overall and by region.
CREATE TABLE coverages (
    study VARCHAR,    -- The study's name.
    position INTEGER, -- The order in which the report shows the rows.
    split_by VARCHAR, -- The column or quantity that defines the region; NULL for all rows.
    region VARCHAR,   -- Its range or category.
    level DOUBLE,     -- The share that the intervals promise.
    n BIGINT,         -- Rows in the region.
    coverage DOUBLE,  -- The share that they held.
    band_low DOUBLE,  -- The start of the binomial band that holds 95% of results if they keep it.
    band_high DOUBLE  -- Its end.
);

-- What an experiment measures of each fit, at the study's ensemble size.
CREATE TABLE measurements (
    study VARCHAR,      -- The study's name.
    experiment VARCHAR, -- The experiment's name.
    dataset VARCHAR,    -- Label of the data spec.
    replicate INTEGER,  -- Replicate number, from 0.
    method VARCHAR,     -- The Bayesian method.
    variant VARCHAR,    -- The experiment and its swept settings; see settings.
    width INTEGER,      -- Units per hidden layer.
    depth INTEGER,      -- Number of hidden layers.
    fit_id VARCHAR,     -- The fit; see fits. One that diverged is measured as the constant predictor.
    split VARCHAR,      -- train, validation, test or ood; NULL along a curve.
    metric VARCHAR,     -- risk, excess_risk, uncertainty, disagreement, detection, smallest_radius, reached; along a curve, mean, std, prior_mean, prior_std.
    attack VARCHAR,     -- noise, fgsm, pgd or targeted; NULL for the rows as they are.
    radius DOUBLE,      -- The most that the attack may move any input.
    x DOUBLE,           -- The input, along a curve.
    value DOUBLE        -- The metric's value.
);

-- What the figures of experiments draw: measurements summarised over replicates.
CREATE TABLE series (
    study VARCHAR,      -- The study's name.
    experiment VARCHAR, -- The experiment's name.
    figure VARCHAR,     -- The figure's name.
    position INTEGER,   -- The order of drawing.
    panel VARCHAR,      -- The panel's title.
    x_name VARCHAR,     -- What x is.
    y_name VARCHAR,     -- What y is.
    line VARCHAR,       -- The name in the legend.
    style VARCHAR,      -- line, curve, points, or reference: a known value, or a marked x.
    x DOUBLE,           -- NULL for a horizontal reference.
    y DOUBLE,           -- For a line, the mean over replicates; NULL for a vertical reference.
    low DOUBLE,         -- One standard error below; for a curve, two standard deviations of the draws.
    high DOUBLE         -- Likewise above.
);

-- One row per attack on a photograph. Probabilities are those of the saved PNG files.
CREATE TABLE image_attacks (
    study VARCHAR,               -- The study's name.
    replicate INTEGER,           -- Replicate number, from 0.
    original_class VARCHAR,      -- The likeliest class of the photograph.
    original_probability DOUBLE, -- Its probability.
    target_class VARCHAR,        -- The class that the attack aims at.
    target_before DOUBLE,        -- Its probability for the photograph.
    target_probability DOUBLE,   -- And after the attack.
    largest_change INTEGER,      -- Of any pixel in any colour, in levels of 255.
    steps INTEGER,               -- Gradient steps taken.
    original BLOB,               -- The photograph as the classifier takes it, as PNG.
    attacked BLOB                -- The result, as PNG.
);
