"""One error names arguments in Python, flags on the command line and keys in a study file."""

import pickle
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.models.table import prepare, read_table
from bdl_assets.tables.options import Reading, Roles, TableError, naming_flags, naming_keys, setting

ROWS = 30
rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": rng.normal(size=ROWS).round(3), "y": rng.normal(size=ROWS).round(3)})
TWO_VALUES = [0, 1] * (ROWS // 2)


def with_cell(value):
    return FRAME.assign(x=[*FRAME["x"][:-1], value])


def python_error(frame, roles):
    with pytest.raises(InputError) as caught:
        prepare(frame.set_axis(frame.index + 1), Reading(), roles)
    return str(caught.value)


def file_error(path, roles, naming, **reading):
    with pytest.raises(InputError) as caught, naming():
        read_table(path, Reading(**reading), roles)
    return str(caught.value)


def saved(frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


CASES = {
    "too few groups": (
        FRAME.assign(g=TWO_VALUES),
        Roles("y", group="g"),
        ("groups= has 2 groups", "--group 'g' has 2 groups", 'group = "g" has 2 groups'),
    ),
    "too few times": (
        FRAME.assign(t=TWO_VALUES),
        Roles("y", time="t"),
        ("use groups= instead.", "With so few, use --group.", "use group in [[data]]."),
    ),
    "times of text": (
        FRAME.assign(t=["a", "b"] * 15),
        Roles("y", time="t"),
        ("times= holds text", "--time 't' holds text", 'time = "t" holds text'),
    ),
    "a missing group": (
        FRAME.assign(g=[None, *range(ROWS - 1)]),
        Roles("y", group="g"),
        ("groups= decides each row's fold", "'g' decides each", "'g' decides each"),
    ),
    "groups and times": (
        FRAME.assign(g=TWO_VALUES, t=TWO_VALUES),
        Roles("y", group="g", time="t"),
        ("groups= and times= are", "--group and --time are", "group and time are"),
    ),
    "an absent column": (
        FRAME,
        Roles("y", drop=("z",)),
        ("the drop column 'z' is not", "--drop 'z' is not", "drop = 'z' is not"),
    ),
    "text among numbers": (
        with_cell("ND"),
        Roles("y"),
        ("replace it with NaN in the DataFrame.", "give --na 'ND'.", 'set na = ["ND"] in [[data]]'),
    ),
    "infinity": (
        with_cell(np.inf),
        Roles("y"),
        ("replace it with NaN", "give --na inf.", 'set na = ["inf"]'),
    ),
    "ambiguous dates": (
        FRAME.assign(x=["01/02/2024", "03/04/2024"] * 15),
        Roles("y"),
        ("pd.to_datetime", "Give --dates day-first or", 'Set dates = "day-first" or'),
    ),
    "an ambiguous decimal mark": (
        pd.DataFrame({"x": ["1,234", "2,000"] * 15, "y": TWO_VALUES}),
        Roles("y"),
        ("of the DataFrame to numbers.", "Give --decimal , or --decimal .", 'Set decimal = ","'),
    ),
    "a note within an error": (
        pd.DataFrame({"x": 1, "y": [-999] * 4 + list(range(26))}),
        Roles("y"),
        ("replace it with NaN", "give --na -999.", 'set na = ["-999"]'),
    ),
    "too many inputs": (
        pd.DataFrame({f"c{i}": [f"k{j % 40}" for j in range(400)] for i in range(26)}).assign(
            y=range(400)
        ),
        Roles("y"),
        ("Drop some columns from the DataFrame.", "out with --drop.", "out with drop in [[data]]."),
    ),
}


@pytest.mark.parametrize(("frame", "roles", "expected"), CASES.values(), ids=CASES)
def test_each_audience_reads_its_own_names(tmp_path, frame, roles, expected):
    path = saved(frame, tmp_path)
    python = python_error(frame, roles)
    flags, keys = (file_error(path, roles, naming) for naming in (naming_flags, naming_keys))
    for message, phrase in zip((python, flags, keys), expected, strict=True):
        assert phrase in message
    assert "--" not in python + keys
    assert "[[data]]" not in python + flags
    assert not re.search("DataFrame|groups=|times=", flags + keys)


@pytest.mark.parametrize(
    ("reading", "flags", "keys"),
    [
        ({"encoding": "runes"}, "--encoding runes is not", 'encoding = "runes" is not'),
        ({"skip": 99}, "no rows after --skip 99.", "no rows after skip = 99."),
        ({"separator": "::"}, "--separator '::' must be", 'separator = "::" must be'),
    ],
)
def test_a_wrong_reading_option_is_named_with_its_value(tmp_path, reading, flags, keys):
    path = saved(FRAME, tmp_path)
    assert flags in file_error(path, Roles("y"), naming_flags, **reading)
    assert keys in file_error(path, Roles("y"), naming_keys, **reading)


@pytest.mark.parametrize("text", ["--group", "groups=", "{na}", "[[data]]"])
def test_a_users_text_is_never_taken_for_an_option(tmp_path, text):
    frame, roles = FRAME.assign(**{text: 1}), Roles(text)
    expected = f"the target {text!r} is constant: it is 1 in every row."
    path = saved(frame, tmp_path)
    assert python_error(frame, roles) == expected
    for naming in (naming_flags, naming_keys):
        assert file_error(path, roles, naming) == f"{path}: {expected}"

    frame, roles = with_cell(text + "x"), Roles("y")
    path = saved(frame, tmp_path)
    assert f"row 30 has '{text}x'." in python_error(frame, roles)
    for naming in (naming_flags, naming_keys):
        assert f"row 30 has '{text}x'." in file_error(path, roles, naming)


@pytest.mark.parametrize("value", ['say "no"', "back\\slash", "né"])
def test_a_suggested_key_can_be_pasted_into_a_study_file(value):
    assert tomllib.loads(setting("na", [value])) == {"na": [value]}


def test_advice_on_misreading_appears_only_if_a_file_was_read(tmp_path):
    path, roles = saved(FRAME, tmp_path), Roles("z")
    assert file_error(path, roles, naming_flags).endswith("above the header, or --no-header.")
    assert file_error(path, roles, naming_keys).endswith("or header = false in [[data]].")
    assert "misread" not in python_error(FRAME, roles)
    with pytest.raises(InputError) as caught, naming_flags():
        prepare(FRAME, Reading(), roles)
    assert "misread" not in str(caught.value)


def test_notes_name_flags_for_every_audience_because_ids_hash_them():
    frame = FRAME.assign(n=range(ROWS), x=[-999] * 4 + list(range(26, 0, -1)))
    assert prepare(frame, Reading(), Roles("y")).notes == (
        "Read 30 rows.",
        "Warning: 'n' looks like a row counter. Unless it means something, leave it out with"
        " --drop.",
        "Warning: 'x' is -999 in 4 rows, far from its other values. If that means missing, give"
        " --na -999.",
    )


def test_an_error_survives_the_trip_from_a_worker_process():
    with pytest.raises(TableError) as caught:
        prepare(FRAME.assign(g=TWO_VALUES), Reading(), Roles("y", group="g"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert copy.wording == caught.value.wording


def test_the_estimator_names_its_argument():
    with pytest.raises(ValueError, match=r"^groups= has 2 groups, and 3 are needed\.$"):
        bdl_assets.BayesianRegressor().fit(FRAME[["x"]], FRAME["y"], groups=TWO_VALUES)


def test_bdl_fit_names_its_flag(tmp_path):
    path = saved(FRAME.assign(g=TWO_VALUES), tmp_path)
    places = ["--out", str(tmp_path / "model"), "--warehouse", str(tmp_path / "warehouse")]
    result = CliRunner().invoke(main, ["fit", str(path), "--target", "y", "--group", "g", *places])
    assert result.exit_code == 2
    assert result.stderr == f"Error: {path}: --group 'g' has 2 groups, and 3 are needed.\n"


def test_a_study_file_names_its_key(tmp_path):
    path, study = saved(FRAME.assign(g=TWO_VALUES), tmp_path), tmp_path / "mine.toml"
    study.write_text(
        'name = "mine"\n[[data]]\nsignal = "table"\nfile = "t.csv"\ntarget = "y"\ngroup = "g"\n'
        "[grid]\nwidths = [4]\ndepths = [1]\n[methods.deep_ensemble]\n"
    )
    result = CliRunner().invoke(main, ["plan", str(study), "--warehouse", str(tmp_path / "w")])
    assert result.exit_code == 2
    assert f'data.file: {path}: group = "g" has 2 groups, and 3 are needed.' in result.stderr
