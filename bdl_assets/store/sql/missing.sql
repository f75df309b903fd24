INSERT INTO missing BY NAME
SELECT $study AS study, method, width, depth, ensemble_size,
       count(*) AS planned,
       count(*) FILTER (fit_id NOT IN (SELECT fit_id FROM fits WHERE study = $study)) AS untrained,
       count(*) FILTER (scored.version IS NULL) AS unscored
FROM cells
CROSS JOIN (SELECT unnest($sizes) AS ensemble_size)
LEFT JOIN (SELECT fit_id, ensemble_size, version FROM scored) AS scored
    USING (fit_id, ensemble_size)
GROUP BY method, width, depth, ensemble_size
HAVING unscored > 0
ORDER BY width, depth, ensemble_size;
