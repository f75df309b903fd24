-- The warehouse's tables for experiments. The comment after each column is stored with it.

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
    x_name VARCHAR,     -- The label of the x axis.
    y_name VARCHAR,     -- The label of the y axis.
    line VARCHAR,       -- The name in the legend.
    style VARCHAR,      -- line, curve, points, or reference: a known value, or a marked x.
    x DOUBLE,           -- NULL for a horizontal reference.
    y DOUBLE,           -- For a line, the mean over replicates; NULL for a vertical reference.
    low DOUBLE,         -- One standard error below; for a curve, two standard deviations of the draws.
    high DOUBLE,        -- Likewise above.
    x_scale VARCHAR,    -- linear, log, symlog or categorical.
    y_scale VARCHAR,    -- Likewise for y.
    role VARCHAR        -- result, drawn in colour; or context, such as the true signal, drawn in grey.
);

-- One row per attack on a photograph. Probabilities are those of the saved PNG files.
CREATE TABLE image_attacks (
    study VARCHAR,               -- The study's name.
    replicate INTEGER,           -- Replicate number, from 0.
    original_class VARCHAR,      -- The likeliest class of the photograph.
    original_probability DOUBLE, -- Its probability.
    target_class VARCHAR,        -- The class that the attack aims at.
    target_before DOUBLE,        -- Its probability for the photograph.
    target_probability DOUBLE,   -- Its probability after the attack.
    largest_change INTEGER,      -- The largest change of a pixel in any colour, in levels of 255.
    steps INTEGER,               -- Gradient steps taken.
    original BLOB,               -- The photograph as the classifier takes it, as PNG.
    attacked BLOB                -- The result, as PNG.
);
