"""`tfarrow sql LAKE` on a terminal, which opens DuckDB's shell."""

import os
import pty
import select
import shutil
import signal

import duckdb
import pytest

import tfarrow
from support.making import EXAMPLES, op, save, step
from support.processes import PATIENCE_SECONDS, TFARROW, started
from tfarrow.cli.shell import open_shell


def test_the_shell_has_every_view_and_outlasts_ctrl_c(tmp_path):
    ours, theirs = pty.openpty()
    terminal = {
        "stdin": theirs,
        "stdout": theirs,
        "stderr": theirs,
        "env": os.environ | {"TERM": "dumb", "HOME": tmp_path},
    }
    with started([*TFARROW, "sql", EXAMPLES / "wide"], **terminal) as shell:

        def answer(statement, awaited):
            os.write(ours, statement)
            seen = b""
            while awaited not in seen:
                assert select.select([ours], [], [], PATIENCE_SECONDS)[0], seen
                seen += os.read(ours, 9999)

        answer(b"", b" D ")  # the prompt. What is typed before it may be taken for the terminal's own replies
        answer(b"SELECT count(*) || ' measured' FROM measured_steps();\n", b"5 measured")
        shell.send_signal(signal.SIGINT)
        answer(b"SELECT width || ' wide' FROM runs;\n", b"1024 wide")
        os.write(ours, b".quit\n")
        assert shell.wait(PATIENCE_SECONDS) == 0
    os.close(ours)
    os.close(theirs)


def test_without_duckdbs_shell_it_says_how_to_get_it(lake, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(tfarrow.UsageError, match="pip install duckdb-cli"):
        open_shell(lake)


def test_the_views_work_from_any_directory_and_are_not_the_lakes_own_file(tmp_path):
    lake = tfarrow.Lake(tmp_path / "it's [a] lake*")
    lake.add(step(op("a", "Add", us=3)), "r", labels={"width": 4})
    save(tmp_path / "it's [a] lake*" / "views.sql", ".shell touch harm")
    assert duckdb.connect().execute(lake.views_sql()).sql("SELECT width, step_ns FROM run_summary").fetchall() == [
        (4, 3000)
    ]
