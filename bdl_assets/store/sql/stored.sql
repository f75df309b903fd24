-- The planned cells that are stored. Two runs at once may both have stored one.
CREATE OR REPLACE TEMP TABLE stored_fits AS
SELECT $study AS study, dataset, dataset_id, fit_id, replicate, method, variant, width, depth,
       parameters, status, engine, seconds, key, shard,
       -- Chains without a tail ESS were stored under a looser rule, and are judged again.
       CASE WHEN diagnostics['converged'] = 1 AND diagnostics['tail_ess'] IS NULL
                AND (diagnostics['r_hat'] > $max_r_hat OR diagnostics['ess'] < $min_ess * chains)
            THEN map_concat(diagnostics, MAP {'converged': 0::DOUBLE})
            ELSE diagnostics END AS diagnostics
FROM cells
JOIN (FROM datasets WHERE study = $study) USING (dataset_id)
JOIN fit_rows USING (fit_id)
LEFT JOIN (
    SELECT method, variant, try_cast(value AS INTEGER) AS chains FROM settings
    WHERE study = $study AND key = 'chains'
) USING (method, variant)
QUALIFY row_number() OVER (PARTITION BY fit_id ORDER BY shard) = 1
ORDER BY dataset, variant, width, depth, replicate;
