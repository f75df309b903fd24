-- Scores against another fit, or by a user's metric, depend on the study. So they are derived rows.
CREATE OR REPLACE TEMP TABLE scored AS
SELECT fits.*, poly_order, noise, snr_db, ensemble_size, scores, row_number() OVER () - 1 AS number
FROM (
    SELECT fit_id, ensemble_size, list({'split': split, 'metric': metric, 'value': value}) AS scores
    FROM compared_rows GROUP BY ALL
)
JOIN (FROM fits WHERE study = $study) AS fits USING (fit_id)
JOIN datasets USING (study, dataset_id);
