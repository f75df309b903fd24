import csv
import io
import json

import duckdb
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.cli import main
from bdl_assets.store.layout import Layout

SCRIPT = "-- first\nSELECT n FROM numbers WHERE n < 2;\n\n-- second\nSELECT ';' AS text;"
OUTPUTS = {
    "table": "-- first\nn\n-\n0\n1\n\n-- second\ntext\n----\n;\n",
    "csv": "n\n0\n1\n\ntext\n;\n",
    "json": '[[{"n": 0},\n {"n": 1}]\n,[{"text": ";"}]\n]\n',
}


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    with duckdb.connect(Layout.at(folder).database) as connection:
        connection.execute("CREATE TABLE numbers AS FROM range(2500) t(n)")

    def run(*arguments, **options):
        options |= {"env": {"BDL_WAREHOUSE": str(folder)}, "catch_exceptions": False}
        return CliRunner().invoke(main, ["sql", *arguments], **options)

    return run


@pytest.mark.parametrize(("style", "output"), OUTPUTS.items())
def test_every_statement_is_printed_from_an_argument_or_standard_input(sql, style, output):
    assert sql(SCRIPT, "--format", style).stdout == output
    assert sql(f"--format={style}", SCRIPT).stdout == output
    assert sql("--format", style, "--", SCRIPT).stdout == output
    assert sql("-", "--format", style, input=SCRIPT).stdout == output
    from_windows = SCRIPT.replace("\n", "\r\n").encode("utf-8-sig")
    assert sql("-", "--format", style, input=from_windows).stdout == output


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1 AS n",
        "-- a name\nSELECT 1 AS n; -- the end",
        "--format=csv\nSELECT 1 AS n",
        "PIVOT (SELECT 'n' AS name, 1 AS x) ON name USING first(x)",
        "SET VARIABLE x = 1; SELECT getvariable('x') AS n",
        "SET threads = 1; SELECT 1 AS n",
    ],
)
def test_a_single_result_has_no_heading_and_no_outer_list(sql, query):
    outputs = [sql(query, "--format", style).stdout for style in OUTPUTS]
    assert outputs == ["n\n-\n1\n", "n\n1\n", '[{"n": 1}]\n']


def test_a_lone_receipt_is_printed_and_a_query_is_never_taken_for_one(sql):
    assert sql("SET VARIABLE x = 1", "--format", "csv").stdout == "Success\n"
    assert sql("SELECT 1 AS Count; SELECT 2 AS n", "--format", "csv").stdout == "Count\n1\n\nn\n2\n"


def test_only_tables_are_cut_short(sql):
    twice = "FROM numbers; FROM numbers"
    assert list(map(len, json.loads(sql(twice, "--format", "json").stdout))) == [2500, 2500]
    tables = sql(twice)
    assert [len(table.splitlines()) for table in tables.stdout.split("\n\n")] == [1002, 1002]
    assert tables.stderr.count("There are more rows") == 2


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "a\n\nb", ";", ',"']), max_size=3), min_size=2, max_size=3
    )
)
def test_a_program_can_tell_the_results_apart_whatever_they_hold(sql, results):
    lists = [", ".join(f"'{text}'" for text in texts) for texts in results]
    script = ";".join(f"SELECT unnest([{texts}]::VARCHAR[]) AS x" for texts in lists)
    as_json = json.loads(sql(script, "--format", "json").stdout)
    assert as_json == [[{"x": text} for text in texts] for texts in results]
    as_csv = list(csv.reader(io.StringIO(sql(script, "--format", "csv").stdout)))
    blocks = [[["x"], *([text] for text in texts), []] for texts in results]
    assert [*as_csv, []] == [row for block in blocks for row in block]


@pytest.mark.parametrize(
    ("arguments", "given_input", "words"),
    [
        (["SELECT 1", "--formt", "csv"], None, "Did you mean '--format'"),
        (["--formt=a b", SCRIPT], None, "No such option"),
        (["-x", SCRIPT], None, "No such option"),
        (["-- only a comment"], None, "empty"),
        (["SELECT 1; SELECT m FROM numbers"], None, "Binder Error"),
        (["SELECT 1; DELETE FROM numbers"], None, "read-only"),
        (["-"], "", "empty"),
        (["-"], "SELECT 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_prints_no_rows_and_names_its_cause(sql, arguments, given_input, words):
    result = sql(*arguments, input=given_input)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    "query",
    [
        "ATTACH ':memory:' AS m; USE m; DETACH bdl; ATTACH '{file}' AS w; DELETE FROM w.numbers",
        "DETACH bdl",
        "CALL enable_logging()",
        "FROM enable_logging()",
        'FROM "Enable_Logging"(storage = 1)',
        "EXPLAIN ANALYZE CALL enable_logging()",
        "EXPLAIN (ANALYZE, FORMAT json) CREATE TEMP TABLE t AS SELECT 1",
        "FROM enable_logging /* now */ ()",
        "CREATE TEMP TABLE t AS PIVOT (SELECT 'a' AS name) ON name",
        "PRAGMA enable_profiling",
        "COPY numbers TO '{file}'",
        "EXPORT DATABASE '{file}'",
        "INSTALL httpfs",
        "CHECKPOINT",
    ],
)
def test_a_statement_that_does_more_than_read_is_refused(sql, query, tmp_path):
    result = sql(query.format(file=tmp_path / "new"))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "not allowed" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("setting", ["enable_external_access = true", "log_query_path = 'a'"])
def test_no_setting_opens_the_way_to_files(sql, setting):
    assert sql(f"SET {setting}").exit_code == 2


@pytest.mark.parametrize(
    "query",
    [
        "SHOW TABLES",
        "DESCRIBE numbers",
        "SUMMARIZE numbers",
        "EXPLAIN ANALYZE FROM numbers",
        "EXPLAIN PIVOT (SELECT 'a' AS name) ON name",
        "PRAGMA table_info('numbers')",
        "SELECT 'enable_logging() é' AS checkpoint",
        "EXPLAIN /* how */ (FORMAT json) FROM numbers",
        "-- wide\n(PIVOT (SELECT 'a' AS name) ON name)",
    ],
)
def test_statements_that_read_are_run(sql, query):
    result = sql(query)
    assert (result.exit_code, bool(result.stdout)) == (0, True)
