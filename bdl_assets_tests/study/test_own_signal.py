import sys

import numpy as np
import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.kinds import read_study
from bdl_assets_tests.studies import compute, rows, study_text


def study_with(folder, body, signal="shapes:wave"):
    (folder / "shapes.py").write_text(f"import numpy as np\n\ndef wave(x):\n    return {body}\n")
    (folder / "own.toml").write_text(study_text(data={"signal": signal, "orders": None}))
    return read_study(folder / "own.toml")


def test_an_own_signal_is_standardised_and_stored(tmp_path):
    compute(study_with(tmp_path, "5 + 2 * x"), tmp_path / "w")
    x, signal = np.array(rows(tmp_path / "w", "SELECT x, signal FROM points")).T
    assert signal == pytest.approx(np.sqrt(3) * x, abs=1e-6)
    assert rows(tmp_path / "w", "SELECT DISTINCT signal, poly_order FROM datasets") == [
        ("shapes:wave", None)
    ]


def test_editing_the_function_makes_new_datasets_only_if_its_values_change(tmp_path):
    bodies = ["x**2", "x**3", "x * x"]
    first, changed, respelt = (study_with(tmp_path, b).datasets[0].dataset_id for b in bodies)
    assert first == respelt != changed


@pytest.mark.parametrize(
    ("body", "signal", "words"),
    [
        ("x", "absent:wave", "there is no absent.py"),
        ("x", "shapes:other", "shapes has no function other"),
        ("x", "sinus", "choose from polynomial, sine"),
        ("(", "shapes:wave", "SyntaxError"),
        ("float(x)", "shapes:wave", "fails on an array"),
        ("x[1:]", "shapes:wave", "a real number for each x"),
        ("np.log(x)", "shapes:wave", "not finite at x"),
        ("0 * x", "shapes:wave", "constant"),
        ("np.random.rand(len(x))", "shapes:wave", "different values"),
    ],
)
def test_a_wrong_signal_is_refused_with_its_cause(body, signal, words, tmp_path):
    with pytest.raises(InputError, match=f"own.toml: data.signal = .*{words}"):
        study_with(tmp_path, body, signal)


def test_an_edit_to_a_module_that_the_signal_imports_is_seen(tmp_path):
    ids = set()
    for power in (2, 3):
        (tmp_path / "helper.py").write_text(f"POWER = {power}")
        ids.add(study_with(tmp_path, "x ** helper.POWER\nimport helper").datasets[0].dataset_id)
    assert len(ids) == 2


def test_a_module_beside_the_study_beats_the_standard_librarys_and_leaves_it_alone(tmp_path):
    before = sys.modules["signal"]
    (tmp_path / "signal.py").write_text("def f(x): return x")
    assert study_with(tmp_path, "x", "signal:f").data[0].signal == "signal:f"
    assert sys.modules["signal"] is before
