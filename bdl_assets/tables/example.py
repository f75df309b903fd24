"""A small invented table to try `bdl fit` on: the power that pumps draw."""

import numpy as np
import pandas as pd

from bdl_assets.core.identity import generator

_EFFICIENCY = {"centrifugal": 0.8, "piston": 0.65, "screw": 0.7}


def example_table(rows: int = 400) -> pd.DataFrame:
    """Makes the table. Its noise grows with the power, and a few temperatures are missing."""
    rng = generator("example")
    kind = rng.choice(list(_EFFICIENCY), rows)
    speed, valve = rng.uniform(600, 3000, rows).round(), rng.uniform(0.1, 1, rows).round(2)
    temperature = rng.normal(35, 12, rows).round(1)
    load = (speed / 1000) ** 3 * np.sin(2 * valve) * (1 + np.exp(-temperature / 15))
    power = 1 + load / [_EFFICIENCY[name] for name in kind]
    power *= 1 + 0.05 * rng.standard_t(5, rows)
    temperature[rng.random(rows) < 0.03] = np.nan
    columns = {"kind": kind, "speed": speed, "valve": valve, "temperature": temperature}
    return pd.DataFrame(columns | {"power": power.round(2)})
