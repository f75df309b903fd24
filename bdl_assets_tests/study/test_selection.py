import pytest

from bdl_assets.core.errors import InputError
from bdl_assets.library import preset
from bdl_assets.study.selection import select_datasets

PAPER = preset("paper")


@pytest.mark.parametrize(
    ("wanted", "count", "holds"),
    [
        (["poly02-gaussian-10db"], 1, lambda spec: (spec.order, spec.snr_db) == (2, 10)),
        (["poly10"], 9, lambda spec: spec.order == 10),
        (["Gaussian"], 18, lambda spec: spec.noise == "gaussian"),
        (["10db"], 18, lambda spec: spec.snr_db == 10),
        (["poly03-20db"], 3, lambda spec: (spec.order, spec.snr_db) == (3, 20)),
        (["poly0[23]-*"], 18, lambda spec: spec.order in (2, 3)),
        (["poly02", "rayleigh"], 24, lambda spec: spec.order == 2 or spec.noise == "rayleigh"),
    ],
)
def test_datasets_are_picked_by_order_noise_and_snr(wanted, count, holds):
    selected = select_datasets(PAPER, wanted)
    assert len(selected) == count
    assert all(holds(spec) for spec in PAPER.data if spec.label in selected)


def test_a_whole_label_does_not_pick_the_longer_ones_that_contain_it():
    label = "poly03-exponential-20db"
    assert select_datasets(preset("ensemble-size"), [label]) == {label}


@pytest.mark.parametrize("text", ["poly06", "0db", ""])
def test_what_matches_nothing_is_refused_with_the_labels(text):
    with pytest.raises(InputError, match=r"It has: poly02-exponential-10db, .* and 46 more"):
        select_datasets(PAPER, ["poly02", text])
