import json
import os
import pty
import subprocess

import pyarrow as pa
import pytest

from support.making import numbered_step
from support.processes import TFARROW
from tfarrow.render.exact import json_chunks
from tfarrow.render.table import for_a_terminal, markdown_text

ROWS = pa.table(
    {"name": ["a", "b"], "profile_id": [1, -(2**62)], "id": [1, 2], "start_ns": [2**61] * 2, "layer": [None] * 2}
)


def test_long_ids_and_empty_columns_are_left_out_and_named():
    table, line = for_a_terminal(ROWS)
    assert table.column_names == ["name", "id", "start_ns"]
    assert line == "(Left out, as ids: profile_id; as all null: layer. --exact shows all.)"


@pytest.mark.parametrize(
    ("table", "statement"),
    [
        (ROWS, "SELECT name, Profile_Id, id, start_ns, o.layer FROM ops o"),
        (pa.table({"name": ["a"], "max(layer)": [None]}), "SELECT name, max(layer) FROM ops GROUP BY ALL"),
        (ROWS.select(["profile_id", "layer"]), ""),
        (ROWS.slice(0, 0), ""),
    ],
    ids=["named", "computed", "nothing else", "no rows"],
)
def test_columns_stay(table, statement):
    assert for_a_terminal(table, statement) == (table, "")


def test_only_a_terminal_loses_columns(cli, lake):
    lake.add(numbered_step(1), "r")
    arguments = ["sql", lake.path, "SELECT source_id, * EXCLUDE (source_id) FROM steps"]
    ours, theirs = pty.openpty()
    subprocess.run([*TFARROW, *arguments], stdout=theirs, check=True)
    heading = os.read(ours, 9999).decode().splitlines()[0]
    os.close(ours)
    os.close(theirs)
    assert "source_id" in heading
    assert "profile_id" not in heading
    assert "profile_id" in cli(*arguments).stdout.splitlines()[0]


def test_json_has_long_ids_as_strings_and_small_ones_as_numbers():
    table = ROWS.append_column("stage_id", [[1, 2**40]]).append_column("min(ptr)", [[1, 2**60]])
    first, _ = json.loads(b"".join(json_chunks(table.drop_columns(["name", "layer"]))))
    assert first == {"profile_id": "1", "id": 1, "start_ns": 2**61, "stage_id": 1, "min(ptr)": "1"}


def test_markdown_mentions_nobody():
    assert markdown_text("@team, (@org/team) and a@b.c") == "@&#8288;team, (@&#8288;org/team) and a@b.c"
