-- The planned cells that are stored. Two runs at once may both have stored one.
CREATE OR REPLACE TEMP TABLE stored_fits AS
SELECT $study AS study, dataset, dataset_id, fit_id, replicate, method, variant, width, depth,
       parameters, status, engine, seconds, key, shard, diagnostics
FROM cells
JOIN (FROM datasets WHERE study = $study) USING (dataset_id)
JOIN fit_rows USING (fit_id)
QUALIFY row_number() OVER (PARTITION BY fit_id ORDER BY shard) = 1
ORDER BY dataset, variant, width, depth, replicate;
