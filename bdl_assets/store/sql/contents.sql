-- A hash of which cells are trained and scored, whatever their order.
SELECT bit_xor(md5_number(entry))::VARCHAR
FROM (
    SELECT concat_ws(' ', fit_id, ensemble_size, version) AS entry FROM scored
    UNION
    SELECT fit_id FROM fit_rows SEMI JOIN cells USING (fit_id)
);
