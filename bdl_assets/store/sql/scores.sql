CREATE OR REPLACE TEMP TABLE flat AS
SELECT study, dataset, poly_order, noise, snr_db, replicate, method, variant, width, depth,
       ensemble_size, fit_id, status, unnest(scores, recursive := true)
FROM scored;

INSERT INTO scores BY NAME SELECT * EXCLUDE (status) FROM flat;

INSERT INTO landscape BY NAME
SELECT study, dataset, poly_order, noise, snr_db, method, variant, width, depth, ensemble_size,
       split, metric,
       avg(value) AS mean,
       stddev_samp(value) / sqrt(count(value)) AS stderr,
       count(value) AS n,
       count(*) FILTER (status = 'collapsed') AS n_collapsed,
       count(*) FILTER (status = 'diverged') AS n_diverged
FROM flat
GROUP BY ALL
ORDER BY metric, split, ensemble_size, dataset, variant, width, depth;
