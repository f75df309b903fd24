INSERT INTO fits BY NAME
SELECT * EXCLUDE (diagnostics), diagnostics['converged'] = 1 AS converged,
       diagnostics['converged_ood'] = 1 AS converged_ood
FROM stored_fits;

INSERT INTO diagnostics BY NAME
SELECT study, dataset, replicate, method, variant, width, depth, fit_id, entry.key AS diagnostic,
       if(isfinite(entry.value), entry.value, NULL) AS value
FROM (SELECT *, unnest(map_entries(diagnostics)) AS entry FROM stored_fits);
