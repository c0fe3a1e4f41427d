import os
import pty
import select
import signal

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from support.making import numbered_step
from support.processes import ENDLESS_JOIN, TFARROW, started
from tfarrow.cli.completion import SqlCompleter, is_complete
from tfarrow.cli.shell import Shell


@pytest.fixture
def typing(lake, tmp_path, monkeypatch, capsys):
    """Types keys into a new shell, then Ctrl-D, and gives what it printed."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    lake.add(numbered_step(3), "r", labels={"batch size": 8})

    def type_(keys, runs=None):
        with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
            keyboard.send_text(keys + "\x04")
            Shell(lake, {"word": "hi"}, runs=runs).loop()
        return capsys.readouterr()

    return type_


def test_a_statement_spans_lines_and_an_error_does_not_end_the_shell(typing):
    out, err = typing("SELEC 1;\rFROM opz;\r.nothing\r.query 'top\rSELECT $other;\rSELECT $word,\rself_ns FROM ops;\r")
    assert err.count("error:") == 5
    assert "syntax error" in err
    assert "$other" in err
    assert out.splitlines()[-1].split() == ["hi", "3.00", "µs"]


def test_what_the_user_creates_lasts_until_a_reload(typing):
    out, err = typing(".format csv\rCREATE TABLE mine AS SELECT 7 AS x;\rFROM mine;\r.reload\rFROM mine;\r")
    assert out == '"x"\n7\n'
    assert "no table mine" in err


def test_chosen_runs_hold_for_statements_and_queries_and_after_a_reload(typing, lake):
    lake.add(numbered_step(4), "other")
    out = typing(".format csv\r.reload\rSELECT run FROM ops;\r.query top_ops\r", runs=["r"]).out
    assert out.count('"r"') == 2
    assert "other" not in out


def test_a_long_result_is_cut_and_says_so(typing):
    out, err = typing(".rows 2\rFROM range(1000000000000);\r")
    assert out.split()[2:] == ["0", "1"]
    assert "first 2 rows" in err


def test_a_plan_is_printed_as_lines_and_a_setting_prints_nothing(typing):
    assert typing("SET threads = 1;\r").out == ""
    plan = typing("EXPLAIN FROM range(3);\r").out
    assert "range" in plan.lower()
    assert "\\n" not in plan


def test_commands(typing):
    out, err = typing(
        ".help\r.tables ops\r.query\r.query top_ops run=r limit=1\r.rows many\r.quit\rSELECT 'too late';\r"
    )
    for word in (".reload", "self_ns", "top_costs", "MatMul"):
        assert word in out
    assert "too late" not in out
    assert "Use: .rows N" in err


def test_history_is_kept_between_shells_for_the_user_alone(typing, tmp_path):
    typing("SELECT\r42;\r")
    history = tmp_path / "state" / "tfarrow" / "history"
    assert "+SELECT\n+42;" in history.read_text()
    assert history.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        *((text, True) for text in ("", "SELECT 1; -- it's done", "SELECT 'it''s', E'\\'';", ".help", "FROM x /*'*/;")),
        *((text, False) for text in ("SELECT 1", "SELECT ';", 'SELECT "a;', "SELECT 1 -- ;", "SELECT $$;", "1; 'a'")),
    ],
)
def test_a_semicolon_ends_a_statement_only_outside_quotes(text, wanted):
    assert is_complete(text) is wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("FROM cost_e|", ["cost_edges"]),
        ("SELECT SELF| FROM ops", ["self_ns"]),
        ("SELECT s.is_s| FROM ops o JOIN steps AS s", ["is_superseded"]),
        ("SELECT o.is| FROM ops o JOIN steps AS s", []),
        ("SELECT bat| FROM runs", ['"batch size"']),
        ("FROM ops WHERE name = 'self|", []),
        (".query top_o|", ["top_ops"]),
    ],
)
def test_completion(lake, text, wanted):
    lake.add(numbered_step(3), "r", labels={"batch size": 8})
    completer = SqlCompleter({".query": ["top_costs", "top_ops"]})
    with lake.connect() as connection:
        completer.learn(connection)
    found = completer.get_completions(Document(text.replace("|", ""), text.index("|")), CompleteEvent())
    assert [completion.text for completion in found] == wanted


def test_on_a_terminal_sql_opens_the_shell_with_its_history(typing, lake):
    typing("SELECT 6 * 7 || 'nd';\r")
    ours, theirs = pty.openpty()
    command = [*TFARROW, "sql", lake.path]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with started(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as shell:

        def after(awaited, keys):
            seen = b""
            while not all(part in seen.partition(awaited[0])[2] for part in awaited[1:]) or awaited[0] not in seen:
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 9999)
            os.write(ours, keys)

        try:
            after([b"tfarrow>"], b"\x1b[A")
            after([b"'nd'"], b"\r")
            after([b"42nd", b"tfarrow>"], f"SELECT 6 * 7 || 'go'; {ENDLESS_JOIN};\r".encode())
            after([b"42go"], b"")
            shell.send_signal(signal.SIGINT)
            after([b"tfarrow>"], b"SELECT 6 * 7 || 'on';\r")
            after([b"42on", b"tfarrow>"], b"\x04")
            assert shell.wait(60) == 0
        finally:
            os.close(ours)
            os.close(theirs)
