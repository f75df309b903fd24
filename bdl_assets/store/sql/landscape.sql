-- In this order, a query of one metric reads only its own part of the table.
INSERT INTO landscape BY NAME
FROM new_rows
ORDER BY metric, split, ensemble_size, dataset, variant, width, depth;
