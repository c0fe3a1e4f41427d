import json
import os
import pty
import subprocess
import sys

import pytest

import tfarrow
from support.lakes import assert_same_rows
from support.making import EXAMPLES, FIXTURES, event_file, numbered_step, save, steps_file

TFARROW = [sys.executable, "-m", "tfarrow"]


def test_convert_sums_up_and_exits_1_for_damage_only(cli, tmp_path):
    save(tmp_path / "logs" / "a" / "events.out.tfevents.1.host", steps_file(1, 2)[:-1])
    save(tmp_path / "logs" / "b" / "events.out.tfevents.1.host", event_file())
    save(tmp_path / "logs" / "notes.txt", "some notes")
    done = cli("convert", "logs", "-o", "lake")
    for part in ("2 files", "2 runs: a, b", "node_stats 2", "(not a profile): notes.txt"):
        assert part in done.stdout
    assert "warning: logs/a/events.out.tfevents.1.host ends inside record 2" in done.stderr
    assert "note: logs/b/events.out.tfevents.1.host holds no op timings" in done.stderr
    save(tmp_path / "logs" / "cut.pb", (FIXTURES / "one_step" / "metadata.pb").read_bytes()[:2000])
    done = cli("convert", "logs", "-o", "lake", status=1)
    assert done.stderr.startswith("error: logs/cut.pb ends mid-message at byte 2,000")
    assert "2 files already in the lake" in done.stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [*TFARROW, "convert", EXAMPLES, "-o", tmp_path / "lake"]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"Converting" in os.read(ours, 9999)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "nowhere", "SELECT 1"], "There is no lake at nowhere"),
        (["sql", ".", "SELECT 1"], "not a lake, and holds no profiles"),
        (["sql", "LAKE", "SELEC 1"], "syntax error"),
        (["sql", "LAKE", "FROM opz"], "no table opz. Did you mean ops?"),
        (["sql", "LAKE", "SELECT self_n FROM ops"], "self_ns"),
        (["sql", "LAKE", "SELECT $x"], "needs a value for $x"),
        (["sql", "LAKE", "SELECT 'x'::INT FROM ops"], "Conversion Error"),
        (["sql", "LAKE", "SELECT 1", "-o", "no/such.csv"], "directory does not exist"),
        (["query", "LAKE", "top_op"], "Did you mean top_ops?"),
        (["query", "LAKE", "top_ops", "--param", "limt=1"], "no parameter 'limt'"),
        (["query", "LAKE", "top_ops", "--param", "limit=many"], "many"),
        (["convert", "nowhere", "-o", "lake"], "nowhere does not exist"),
        (["convert", ".", "-o", "lake", "--type", "Pickle"], "Choose from: StepStats"),
        (["convert", ".", "-o", "lake", "--run", "{name}"], "not {name}"),
        (["tables", "opz"], "Did you mean ops?"),
    ],
)
def test_a_mistake_gets_a_short_message_and_status_2(cli, real_lake, tmp_path, arguments, message):
    done = cli(*(real_lake.path if one == "LAKE" else one for one in arguments), status=2)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) <= 8
    assert done.stdout == ""
    assert os.listdir(tmp_path) == []


def test_reading_on_the_fly_reports_damage(cli, tmp_path):
    save(tmp_path / "logs" / "good.pb", numbered_step(1))
    save(tmp_path / "logs" / "run_metadata.pb", b"\xff")
    done = cli("query", "logs", "top_ops", status=1)
    assert "MatMul" in done.stdout
    assert "run_metadata.pb" in done.stderr


def test_queries_and_tables_can_be_looked_up_without_a_lake(cli):
    assert "top_costs" in cli("query", "--list").stdout
    assert "FROM chosen_ops(" in cli("query", "top_ops", "--show-sql").stdout
    assert "cost_edges" in cli("tables").stdout
    assert {"name": "device", "type": "VARCHAR"}.items() <= json.loads(cli("tables", "ops", "--format", "json").stdout)[
        5
    ].items()


def loaded_by(*arguments, **environment):
    script = "import sys, tfarrow.cli\ntfarrow.cli.main(standalone_mode=False)\nprint(*sys.modules)"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment).stdout


def test_help_and_convert_load_only_what_they_need(tmp_path):
    assert not {"pyarrow", "numpy", "duckdb"} & set(loaded_by("--help").split())
    assert not {"pandas", "duckdb"} & set(loaded_by("convert", EXAMPLES, FIXTURES, "-o", tmp_path / "lake").split())


def test_the_fallback_decoder_gives_the_same_lake(cli, tmp_path, real_lake):
    assert "(compiled decoder" in cli("--version").stdout
    assert "tfarrow.wire.fallback" in loaded_by(
        "convert", EXAMPLES, FIXTURES, "-o", tmp_path / "lake", TFARROW_DECODER="fallback"
    )
    assert_same_rows(tfarrow.Lake(tmp_path / "lake"), real_lake)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("top_ops", "--limit", 3), "--param limit=VALUE"),
        (("top_ops", "--param", "limit=-1"), "at least 0"),
        (("peak_memory", "--param", "step=1.5"), "a whole number"),
        (("slow_steps", "--param", "ratio=abc"), "must be a number"),
    ],
)
def test_a_mistake_in_a_parameter_is_named(cli, real_lake, arguments, said):
    assert said in cli("query", real_lake.path, *arguments, status=2).stderr


@pytest.mark.parametrize("comment", ["-- which runs?", "--which", "--limit=3", "-- a = b\r"])
def test_sql_may_begin_with_a_comment(cli, lake, two_runs, comment):
    done = cli("sql", lake.path, f"{comment}\nSELECT $word AS w", "--param=word=two\nlines", "--format", "json")
    assert json.loads(done.stdout) == [{"w": "two\nlines"}]


@pytest.mark.parametrize("mistake", ["--formt", "--parm=a=b c"])
def test_a_mistyped_option_is_not_taken_for_sql(cli, mistake):
    assert "No such option" in cli("sql", "lake", mistake, status=2).stderr


def test_sql_sees_only_the_chosen_runs(cli, lake, two_runs):
    assert (
        cli("sql", lake.path, "SELECT DISTINCT run FROM ops", "--run", "b", "--format", "csv").stdout == '"run"\n"b"\n'
    )
    assert "No run matches" in cli("sql", lake.path, "FROM ops", "--run", "c", status=2).stderr
