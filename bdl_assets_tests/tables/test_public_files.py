"""Public files as their makers saved them. They are not ours, so these tests skip without them."""

from pathlib import Path

import numpy as np
import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import read_table
from bdl_assets.tables.options import Reading, Roles, naming_flags

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "tables"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the public tables are not at hand")
FILIP = {"skip": 60, "separator": "whitespace", "header": False}


@pytest.mark.parametrize(
    ("name", "target", "reading", "notes"),
    [
        (
            "mcycle.csv",
            "accel",
            {},
            ["133 rows", "'Index' is set aside: it looks like a row counter"],
        ),
        ("insurance.csv", "charges", {}, ["1,338 rows"]),
        ("auto-mpg.data", "mpg", {"separator": "whitespace"}, ["398 rows", "in 6 of"]),
        ("AirQualityUCI.csv", "CO(GT)", {}, ["give --na -200.", "from 2004-03-10"]),
        ("GLB.Ts+dSST.csv", "D-N", {}, ["143 rows; 1 without"]),
        ("Filip.dat", "c1", FILIP, ["82 rows"]),
    ],
)
def test_each_public_file_is_read_whole(name, target, reading, notes):
    text = " ".join(read_table(FOLDER / name, Reading(**reading), Roles(target)).notes)
    assert [note for note in notes if note not in text] == []


def test_semicolons_decimal_commas_and_day_first_dates():
    table = read_table(FOLDER / "AirQualityUCI.csv", Reading(na=("-200",)), Roles("CO(GT)"))
    assert (len(table.y), table.y.min(), table.y.max()) == (9357 - 1683, 0.1, 11.9)
    assert table.values["Date"][0] == np.datetime64("2004-03-10").astype(int)
    assert table.values["Time"][0] == 18 / 24


@pytest.mark.parametrize(
    ("name", "target", "flag"),
    [("auto-mpg.data", "mpg", "--separator"), ("Filip.dat", "y", "--skip")],
)
def test_a_file_that_needs_a_flag_names_it(name, target, flag):
    with pytest.raises(InputError, match=flag), naming_flags():
        read_table(FOLDER / name, Reading(), Roles(target))
