"""The id of a user's function describes the code that ran, however that code is edited."""

import importlib
import os
import pickle
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest

from bdl_assets import load_fit, run_study
from bdl_assets.core.errors import InputError
from bdl_assets.core.plugins import Plugin
from bdl_assets.kinds import parse_study
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import compute, rows, study_text

ONE_FIT = {"top": {"replicates": 1}, "grid": {"widths": [4], "depths": [1], "ensemble_sizes": [2]}}
METHOD = """
def f(x, y, *, width, depth, seed):
    return lambda new, draws: [[value()] * len(new)] * draws
"""
K = "K = VALUE"
# `value()` comes to VALUE in each. The folder `source` is on sys.path, as an editable install is.
LAYOUTS = {
    "an importable package": {"source/mine/__init__.py": "def value(): return VALUE" + METHOD},
    "an installed package": {
        "source/mine-1.dist-info/METADATA": "",
        "source/mine/__init__.py": "from .inner import value" + METHOD,
        "source/mine/inner.py": "def value(): return VALUE",
    },
    "an importable helper": {
        "mine.py": "from kit import K\ndef value(): return K",
        "source/kit.py": K,
    },
    "an import for its effect": {
        "mine.py": "import kit, local_settings\ndef value(): return kit.K",
        "kit.py": "K = 0",
        "local_settings.py": "import kit\nkit.K = VALUE",
    },
    "an effect on a library": {
        "mine.py": "import os, local_settings\ndef value(): return int(os.environ['LEVEL'])",
        "local_settings.py": "import os\nos.environ['LEVEL'] = 'VALUE'",
    },
    "an import within a function": {
        "mine.py": "def value():\n    import kit.inner\n    return kit.inner.K",
        "source/kit/__init__.py": "",
        "source/kit/inner.py": K,
    },
    "a registry": {
        "mine.py": "import entries\nfrom kit import ALL\ndef value(): return ALL[0]()",
        "kit.py": "ALL = []",
        "entries.py": "from kit import ALL\n@ALL.append\ndef entry(): return VALUE",
    },
    "a registry that finds its modules": {
        "mine.py": "from kit import ALL\ndef value(): return ALL[0].K",
        "source/kit/__init__.py": "import importlib, pkgutil\nALL = [importlib.import_module("
        "f'{__name__}.{each.name}') for each in pkgutil.iter_modules(__path__)]",
        "source/kit/inner.py": K,
    },
    "a subclass": {
        "mine.py": "import more\nfrom kit import A\ndef value(): return A.__subclasses__()[0].K",
        "kit.py": "class A: pass",
        "more.py": "import kit\nclass B(kit.A): " + K,
    },
    "a package beside the study": {
        "mine.py": "from kit import *\ndef value(): return outer.K",
        "kit/__init__.py": "__all__ = ['outer']",
        "kit/outer/__init__.py": "from ..inner import K",
        "kit/inner.py": K,
        "kit/unfinished.py": "def (",
    },
    "a package without __init__.py": {
        "mine.py": "from kit.deep import inner\ndef value(): return inner.K",
        "kit/deep/inner.py": K,
    },
    "a computed name": {
        "mine.py": "from importlib import import_module\nK = import_module('k' + 'it').K\n"
        "def value(): return K",
        "source/kit.py": K,
    },
    "a folder that it adds to sys.path": {
        "mine.py": "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\n"
        "def value():\n    import kit\n    return kit.K",
        "lib/kit.py": K,
    },
}


@pytest.fixture(autouse=True)
def notebook(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setenv("LEVEL", "0")
    monkeypatch.syspath_prepend(tmp_path / "source")
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "kit")]:
        del sys.modules[name]


def write(folder, files, value=1):
    """An edit keeps each file's size and time, so that Python takes old bytecode for current."""
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("VALUE", str(value)) + (METHOD if name == "mine.py" else ""))
        os.utime(path, (1e9, 1e9))
    importlib.invalidate_caches()


def read(folder, **changes):
    text = study_text(**ONE_FIT | {"methods": {'"mine:f"': {}}} | changes)
    return parse_study(text, path=folder / "small.toml")


def level(study):
    """What its method predicts on a worker, which gets a pickled copy."""
    function = pickle.loads(pickle.dumps(study.variants[0].config.function)).load()
    return function(None, None, width=1, depth=1, seed=0)([0], 1)[0][0]


def stored_levels(warehouse):
    fits = [load_fit(fit_id, warehouse) for (fit_id,) in rows(warehouse, "SELECT fit_id FROM fits")]
    return [round(float(fit.predict(fit.data["test"].x).mean()), 3) for fit in fits]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_changes_the_id_and_what_runs_together(layout, tmp_path):
    ids = []
    for value in (1, 2, 1):
        write(tmp_path, LAYOUTS[layout], value)
        study = read(tmp_path)
        assert level(study) == value
        ids.append(study.variants[0].settings_id)
    assert ids[0] == ids[2] != ids[1]


@blank_figures("what_to_build")
def test_a_notebook_that_edits_its_package_between_runs_gets_the_new_results(tmp_path):
    (file := tmp_path / "small.toml").write_text(study_text(**ONE_FIT, methods={'"mine:f"': {}}))
    for value in (1, 2):
        write(tmp_path, LAYOUTS["an importable package"], value)
        imported = importlib.import_module("mine")
        assert [run_study(file, tmp_path / "w").trained for _ in range(2)] == [1, 0]
        assert stored_levels(tmp_path / "w") == [value]
        assert sys.modules["mine"] is imported and imported.value() == 1


def test_more_replicates_after_an_edit_are_not_mixed_with_old_fits(tmp_path):
    for value in (1, 2):
        write(tmp_path, LAYOUTS["an import for its effect"], value)
        compute(read(tmp_path, top={"replicates": value}), tmp_path / "w")
    assert stored_levels(tmp_path / "w") == [2, 2]


def test_an_edit_after_planning_reaches_neither_the_run_nor_its_loaded_fits(tmp_path):
    write(tmp_path, files := LAYOUTS["an import within a function"], 1)
    study = read(tmp_path)
    write(tmp_path, files, 2)
    compute(study, tmp_path / "w")
    assert stored_levels(tmp_path / "w") == [1]
    shutil.rmtree(tmp_path / "source")
    [(fit_id,)] = rows(tmp_path / "w", "SELECT fit_id FROM fits")
    np.testing.assert_allclose(load_fit(fit_id, tmp_path / "w").predict([0.123]), 1)


def test_two_studies_keep_their_like_named_helpers_apart(tmp_path):
    for value in (1, 2):
        write(tmp_path / str(value), LAYOUTS["a package beside the study"], value)
    first, second = read(tmp_path / "1"), read(tmp_path / "2")
    assert [level(first), level(second), level(first)] == [1, 2, 1]
    assert first.definition_id != second.definition_id


def test_metrics_networks_and_signals_see_an_edit_as_methods_do(tmp_path):
    code = """import torch, kit
def metric(y, draws): return kit.K
def signal(x): return x ** kit.K
def network(inputs, outputs, width, depth):
    return torch.nn.Sequential(torch.nn.Linear(inputs, kit.K), torch.nn.Linear(kit.K, outputs))
"""
    seen = []
    for value in (1, 2):
        write(tmp_path, {"mine.py": code, "source/kit.py": K}, value)
        study = read(
            tmp_path,
            top={"metrics": ["mine:metric"]},
            data={"signal": "mine:signal", "orders": None},
            training={"network": "mine:network"},
            methods={"vi": {}},
        )
        [metric], cell = study.metrics, study.cells("vi", study.architectures[0])[0]
        assert metric.load()(None, None) == value
        assert study.network(cell).parameters == 3 * value + 1
        seen += [metric.fingerprint, cell.variant.settings_id, cell.replicate.dataset_id]
    assert len(set(seen)) == 6


def test_code_that_the_id_has_missed_is_refused_and_not_run(tmp_path):
    code = "import importlib\ndef value(): return importlib.import_module('kit').K"
    write(tmp_path, {"mine.py": code, "source/kit.py": K})
    compute(read(tmp_path), tmp_path / "w")
    [(message,)] = rows(tmp_path / "w", "SELECT message FROM errors")
    assert "Add `import kit` at the top" in message and "mine.py, line 2" in message


def test_an_edit_to_a_package_with_compiled_modules_asks_for_a_restart(tmp_path):
    files = LAYOUTS["an import within a function"] | {f"source/kit/c{EXTENSION_SUFFIXES[0]}": ""}
    write(tmp_path, files, 1)
    assert level(read(tmp_path)) == 1
    write(tmp_path, files, 2)
    with pytest.raises(InputError, match=r"inner\.py has changed.* Restart Python"):
        read(tmp_path)


def test_an_edit_to_what_a_package_with_compiled_modules_imports_is_noticed(tmp_path):
    files = {
        "mine.py": "import kit\ndef value(): return 1",
        "source/kit/__init__.py": "def later(): import helper",
        f"source/kit/c{EXTENSION_SUFFIXES[0]}": "",
        "source/helper.py": K,
    }
    write(tmp_path, files, 1)
    read(tmp_path)
    write(tmp_path, files, 2)
    with pytest.raises(InputError, match=r"helper\.py has changed"):
        read(tmp_path)


ORDINARY = """from __future__ import annotations
import dataclasses, importlib, importlib.resources, inspect, pkgutil, sys, typing
from multiprocessing.reduction import ForkingPickler
import joblib
from . import first

DATA = pkgutil.get_data(__name__, "data.txt")
WALKED = [importlib.import_module(m.name) for m in pkgutil.walk_packages(__path__, __name__ + ".")
          if "broken" not in m.name]
class Inner: K = 7
@dataclasses.dataclass
class Outer: inner: Inner
def local():
    @dataclasses.dataclass
    class Local: k: int
    return Local(7).k
def task(): return first.second.K
def f(): return USE
"""


def use(folder, expression):
    files = {
        "kit/__init__.py": ORDINARY.replace("USE", expression),
        "kit/first.py": "import kit.deep.second as second",
        "kit/deep/__init__.py": "",
        "kit/deep/second.py": "import kit.first\nK = 7",
        "kit/long.py": "K = " + " + ".join(["1"] * 600),
        "kit/data.txt": "7",
    }
    write(folder, files)
    (folder / "kit/broken.py").write_bytes(b"name = '\xe9'")
    plugin = Plugin.find("kit:f", folder)
    Plugin.find("kit:f", folder)  # another reading, whose modules have the same names
    with plugin.running():
        return plugin.load()()


@pytest.mark.parametrize(
    "expression",
    [
        "int(DATA)",
        "int(importlib.resources.files(__name__).joinpath('data.txt').read_text())",
        "typing.get_type_hints(Outer)['inner'] is Inner and 7",
        "local()",
        "int(inspect.getsource(Inner)[-2])",
        "sys.modules[__name__].Inner.K",
        "first.second in WALKED and 7",
        "joblib.Parallel(2)([joblib.delayed(task)()])[0]",
    ],
)
def test_a_package_works_as_it_does_when_python_imports_it(expression, tmp_path):
    assert use(tmp_path, expression) == 7


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("__import__('kit.broken')", "broken.py cannot be read"),
        ("ForkingPickler.dumps(task)", "PicklingError"),  # or a pool could wait for ever
    ],
)
def test_what_a_package_cannot_do_fails_with_its_cause(expression, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        use(tmp_path, expression)


def test_a_librarys_function_can_be_a_signal(tmp_path):
    study = read(tmp_path, data={"signal": "numpy:sin", "orders": None}, methods={})
    x = np.array([[0.2], [0.9]])
    values = study.data[0].truth(0).function(x)
    assert values[0] / values[1] == pytest.approx(np.sin(0.2) / np.sin(0.9))


def test_the_plugin_fits_of_the_second_release_load_with_their_stored_code(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/2/plugins.tar.xz", tmp_path)
    query = "SELECT fit_id, value FROM scores WHERE metric = 'l1' AND split = 'test'"
    publish(Layout.at(tmp_path / "w"))
    scores = rows(tmp_path / "w", query)
    assert len(scores) == 2
    for fit_id, l1 in scores:
        fit = load_fit(fit_id, tmp_path / "w")
        test = fit.data["test"]
        assert np.abs(fit.predict(test.x).mean(axis=0) - test.y).mean() == pytest.approx(l1, 1e-4)
        if fit.method == "f":
            np.testing.assert_allclose(fit.predict([0.123]), 7)
