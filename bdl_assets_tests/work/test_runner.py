import numpy as np
import pytest

from bdl_assets.work.fitting import regression_statuses
from bdl_assets.work.runner import Runner


def test_tasks_are_taken_only_as_results_are_used():
    taken = []
    tasks = ((taken.append(number) or number, number) for number in range(50))
    results = Runner("fused", "cpu", threads=2).map(lambda task, engine: task**2, tasks)
    first = next(results)
    assert len(taken) == 4
    assert dict([first, *results]) == {number: number**2 for number in range(50)}


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(Runner("fused", "cpu").map(lambda task, engine: 1 / task, [("a", 1), ("b", 0)]))


@pytest.mark.parametrize(
    ("gain", "expected"),
    [(1, "ok"), (0.011, "ok"), (0.009, "collapsed"), (1e6, "diverged"), (np.nan, "diverged")],
)
def test_status_follows_the_predictions_variation(gain, expected):
    y = np.linspace(-3, 3, 20)
    assert regression_statuses(gain * y[None], y[None], np.ones(1)) == [expected]
