-- The scored ensembles in the order of `scores`. A cell's ensembles differ only in their replicate.
SELECT study, dataset, poly_order, noise, snr_db, replicate, method, variant, width, depth,
       ensemble_size, fit_id, status, number,
       dense_rank() OVER (ORDER BY dataset, method, variant, width, depth, ensemble_size) AS cell
FROM scored
ORDER BY cell, replicate;
