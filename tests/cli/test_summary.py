"""The screen, and the commands on it."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.cells import cell_len

import tfarrow
from support.making import EXAMPLES, ROOT, numbered_step, op, save, step
from tfarrow.analyses.catalog import named_query
from tfarrow.screens.run_screen import Place, screen
from tfarrow.sql.measuring import Choice

HOSTILE = "\x1b[31m<b>$(touch x)`y` 'q' \"d\" \\ *\n字"


def idle_step(name="dense/MatMul"):
    return step(op(name, "MatMul", 0, 5), op("dense/Relu", "Relu", 95, 5))


def commands_in(text):
    return re.findall(r"^ +(tfarrow query (?:.*\\\n)*.*)$", text, re.MULTILINE)


def words_of(command):
    """As bash reads them."""
    script = f"tfarrow() {{ printf '%s\\0' \"$@\"; }}\n{command}"
    return subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode().split("\0")[:-1]


def assert_fits(text):
    lines = text.splitlines()
    assert len(lines) <= 50
    assert max(map(cell_len, lines)) <= 120


@pytest.mark.parametrize(
    ("path", "run"), [("my lake's [1]", "lr=0.1 *"), ("-lake", "--run"), ("long " * 40 + "lake", HOSTILE * 8)]
)
def test_each_printed_command_runs_and_is_of_that_run(cli, tmp_path, path, run):
    lake = tfarrow.Lake(tmp_path / path)
    lake.add(idle_step(), run)
    lake.add(idle_step(), "lr=0.1 other")
    text = cli("summary", "--run", run, "--", path).stdout
    assert_fits(text)
    assert len(commands_in(text)) == 2
    for command in commands_in(text):
        rows = json.loads(cli(*words_of(command), "--format", "json").stdout)
        assert {row["run"] for row in rows} == {run}


def test_every_real_run_fits_the_screen_and_its_commands_have_rows(cli, real_lake):
    screens = cli("summary", real_lake.path, "--run", "*").stdout.split("\n\n\n")
    assert len(screens) == len(real_lake.select())
    for text in screens:
        assert_fits(text)
    one_of_each = {command.split()[3]: command for text in screens for command in commands_in(text)}
    assert len(one_of_each) >= 6
    for command in one_of_each.values():
        assert json.loads(cli(*words_of(command), "--format", "json").stdout)


def test_a_crowded_summary_is_cut_to_the_screen_and_says_so(real_lake):
    summary = real_lake.summary("wide").runs[0]
    finding = real_lake.summary("pipeline").runs[0].findings[0]
    crowded = replace(summary, findings=(finding,) * 9, caveats=("字 " * 200,) * 9)
    text = screen(crowded, Place("lake", names_the_run=True, choice=Choice()))
    assert_fits(text)
    assert re.search(r"And \d more \(pipeline\)", text)
    assert re.search(r"\(\d more notes left out\)", text)


def test_every_query_that_a_summary_can_name_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tfarrow" / "analyses" / "findings").glob("*.py"))
    names = set(re.findall(r'Query\("(\w+)"', sources))
    assert len(names) > 10
    for name in names:
        assert named_query(name).name == name


def test_names_stay_text_on_a_terminal_and_in_a_notebook(lake):
    lake.add(step(op(HOSTILE, "MatMul", 0, 5)), HOSTILE)
    summary = lake.summary()
    assert "\x1b" not in repr(summary)
    assert repr(summary).count(r"\x1b[31m<b>") == 2
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;" in summary._repr_html_()


def test_the_latest_run_with_timings_is_taken_and_that_is_said(cli, lake):
    for run, number in (("a", 1), ("b", 3), ("c", 2)):
        lake.add(numbered_step(number), run)
    lake.convert(EXAMPLES / "pipeline", run="d")
    first, second = cli("summary", lake.path).stdout.splitlines()[:2]
    assert first == "Run b"
    assert second.startswith("Of 4 runs, this is the latest that has timings.")


def test_a_raw_file_gives_its_screen_or_its_findings_as_rows(cli, tmp_path):
    save(tmp_path / "m.pb", idle_step())
    cli("summary", "m.pb", "-o", "summary.txt")
    assert (tmp_path / "summary.txt").read_text() == cli("summary", "m.pb").stdout
    (row,) = json.loads(cli("summary", "m.pb", "--format", "json").stdout)
    assert (row["rank"], row["topic"], row["time_to_win_ns"], row["share"]) == (1, "idle", 90_000, 0.9)
    assert row["command"] == "tfarrow query m.pb step_times --param warmup=1"


def test_an_older_lake_is_summed_up_with_advice_to_refresh(cli, tmp_path):
    shutil.copytree(ROOT / "tests" / "lakes" / "version-1-examples", tmp_path / "old")
    text = cli("summary", "old", "--run", "wide", "--run", "tf2").stdout
    assert text.count("A step takes") == 2
    assert text.count("An older reader") == 2


def test_bad_requests_are_explained(cli, lake):
    lake.add(numbered_step(1), "a")
    assert "No run matches 'b'" in cli("summary", lake.path, "--run", "b", status=2).stderr
    with pytest.raises(tfarrow.UsageError, match="warm-up"):
        lake.summary(warmup=-1)
    lake.remove("a")
    assert "has no runs" in cli("summary", lake.path, status=2).stderr


def imports_pandas(statements):
    code = f"import sys; {statements}; print('pandas' in sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_a_summary_does_not_import_pandas():
    if imports_pandas("import duckdb; duckdb.execute('SELECT $n', {'n': 1})"):
        pytest.skip("This DuckDB imports pandas for any statement that has a parameter.")
    assert not imports_pandas(f"import tfarrow; tfarrow.Lake({str(EXAMPLES / 'wide')!r}).summary()")


def test_a_command_in_a_row_is_one_line(lake):
    lake.add(idle_step(), "a")
    lake.add(idle_step(), "c\nd")
    (row,) = lake.summary("c*").to_pylist()
    assert "step_times --run $'c\\x0ad'" in row["command"]
