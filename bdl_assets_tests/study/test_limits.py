from types import SimpleNamespace

import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline.plan import check_memory
from bdl_assets_tests.studies import small_study

WIDE = {"widths": [8, 1000], "depths": [1, 2]}


@pytest.mark.parametrize(
    ("methods", "grid", "message"),
    [
        ({"hmc": {}}, WIDE, "methods.hmc at grid.widths = 1000.*1,004,001.*50,000. Use sgld"),
        ({"laplace": {"subset": ["auto", "full"]}}, WIDE, '5,000. Use subset = "last_layer"'),
        ({"deep_ensemble": {"members": 3}}, {}, "= 4 needs .*deep_ensemble.members = 3"),
        ({"sgld": {}}, {"ensemble_sizes": [41]}, "sgld.draws = 40 gives. Raise draws to 41"),
        ({"hmc": {"samples": 10, "chains": 2}}, {}, "chains × samples = 20"),
    ],
)
def test_what_a_method_cannot_do_is_refused_with_an_alternative(methods, grid, message):
    with pytest.raises(InputError, match=f"small.toml: .*{message}"):
        small_study(methods=methods, grid=grid)


def test_the_alternatives_are_accepted():
    study = small_study(methods={"sgld": {}, "vi": {}, "laplace": {}}, grid=WIDE)
    assert study.methods == ("vi", "laplace", "sgld")


def test_memory_is_checked_at_the_worst_architecture_and_not_the_largest(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=16e9))
    grid = {"widths": [68, 100], "depths": [2]}
    study = small_study(methods={"laplace": {}}, grid=grid, data={"train_size": 200_000})
    with pytest.raises(InputError, match=r"laplace at grid\.widths = 68"):
        check_memory(study, workers=1)
