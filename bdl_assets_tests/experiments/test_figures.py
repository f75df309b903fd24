import duckdb
import pandas as pd
import pytest

from bdl_assets.experiments.figures.series import draw
from bdl_assets.store.migrations import upgrade_rows
from bdl_assets.store.schema import create_tables


def drawn(**columns):
    """The one panel of a figure with one line, whose labels and name suggest nothing."""
    points = pd.DataFrame({"x": [1.0, 10.0], "y": [2.0, 3.0], "low": 1.0, "high": 4.0})
    labels = {"experiment": "e", "panel": "P", "x_name": "a", "y_name": "b", "line": "c"}
    look = {"style": "line", "x_scale": "linear", "y_scale": "linear", "role": "result"}
    [axes] = draw({"series": points.assign(**labels | look | columns)}).axes
    return axes


@pytest.mark.parametrize(("x_scale", "y_scale"), [("log", "log"), ("linear", "symlog")])
def test_the_stored_scales_are_the_scales_of_the_axes(x_scale, y_scale):
    axes = drawn(x_scale=x_scale, y_scale=y_scale)
    assert (axes.get_xscale(), axes.get_yscale()) == (x_scale, y_scale)


def test_the_wording_of_a_label_does_not_choose_a_scale():
    axes = drawn(x_name="Width", y_name="Mean squared error")
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "linear")


def test_the_role_of_a_series_chooses_its_colour_and_its_name_does_not():
    result = drawn().lines[0].get_color()
    assert drawn(line="True signal").lines[0].get_color() == result
    assert drawn(role="context").lines[0].get_color() != result


def test_rows_from_an_older_warehouse_are_drawn_on_linear_scales():
    connection = duckdb.connect()
    create_tables(connection)
    connection.execute("INSERT INTO series (position) VALUES (0)")
    upgrade_rows(connection)
    axes = drawn(**connection.sql("SELECT x_scale, y_scale, role FROM series").df().iloc[0])
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "linear")
    assert list(axes.lines[0].get_ydata()) == [2, 3]
