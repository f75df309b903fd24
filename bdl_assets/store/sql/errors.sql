INSERT INTO errors BY NAME
SELECT study, dataset, replicate, method, variant, width, depth, fit_id, message
FROM cells
JOIN (FROM datasets WHERE study = $study) USING (dataset_id)
JOIN error_rows USING (fit_id)
ANTI JOIN (SELECT fit_id FROM fits WHERE study = $study) USING (fit_id)
ORDER BY ALL;
