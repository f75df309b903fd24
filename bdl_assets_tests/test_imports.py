import subprocess
import sys

import pytest

_LOADED = """
import sys
{}
print("LOADED", *{{name.split(".")[0] for name in sys.modules}})
"""


def loaded_by(code):
    done = subprocess.run(
        [sys.executable, "-c", _LOADED.format(code)], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split("LOADED")[1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "FROM fits"]])
def test_help_and_sql_import_neither_torch_nor_dagster(arguments, computed):
    call = f"main({['--warehouse', str(computed), *arguments]}, standalone_mode=False)"
    assert not loaded_by(f"from bdl_assets.cli import main; {call}") & {"torch", "dagster", "numba"}


def test_a_worker_imports_only_numerical_libraries():
    loaded = loaded_by("import bdl_assets.work.fitting, bdl_assets.work.scoring")
    assert "numpy" in loaded
    assert not loaded & {"dagster", "duckdb", "pydantic", "click", "matplotlib", "filelock"}
