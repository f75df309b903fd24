-- For each stored fit and ensemble size of the study, the number of the scores by the newest metrics.
CREATE OR REPLACE TEMP TABLE scored AS
SELECT fits.*, poly_order, noise, snr_db, ensemble_size, version, number
FROM score_rows
JOIN (
    SELECT arg_max(number, (version, -number)) AS number FROM score_rows
    GROUP BY fit_id, ensemble_size
) USING (number)
JOIN (FROM fits WHERE study = $study) AS fits USING (fit_id)
JOIN datasets USING (study, dataset_id)
WHERE list_contains($sizes, ensemble_size);
