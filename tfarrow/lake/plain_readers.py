"""`views.sql` and `README.md`, which a writer keeps in the lake for people who do not have tfarrow."""

from __future__ import annotations

import textwrap
from functools import cache
from importlib.resources import files

from xxhash import xxh3_64_hexdigest

from tfarrow.lake.folder import Folder
from tfarrow.lake.label_columns import runs_with_labels
from tfarrow.lake.manifest import State
from tfarrow.tables import TABLES, VIEWS, Table, View
from tfarrow.tables.catalog import LABELS
from tfarrow.tables.quoting import identifier
from tfarrow.tables.run_views import RUNS

_MARK = "tfarrow writes this file, and replaces it as the lake changes."
_COMMENT_WIDTH = 120


def keep_current(folder: Folder, state: State, staging: str) -> None:
    """Writes either file if it is missing or outdated. One of the user's own, without our mark, is left alone."""
    if not all(state.parts_of(name) for name in TABLES):  # a view of a folder with no file would fail
        return
    readme = _readme()
    if _is_to_be_replaced(folder.read(f"{folder.path}/README.md"), readme):
        folder.replace_file(f"{folder.path}/README.md", readme.encode(), staging)
    # The columns of `runs` follow the labels, whose parts change whenever they do.
    label_parts = sorted(part.name for part in state.parts_of(LABELS.name))
    first_line = (
        f"-- {_MARK} Edition {xxh3_64_hexdigest(' '.join([_fixed_views(), RUNS.sql, *label_parts]).encode())}.\n"
    )
    if _is_to_be_replaced(folder.read(f"{folder.path}/views.sql"), first_line):
        sql = first_line + _fixed_views() + _create(RUNS, runs_with_labels(state))
        folder.replace_file(f"{folder.path}/views.sql", sql.encode(errors="replace"), staging)


def _is_to_be_replaced(content: bytes | None, beginning: str) -> bool:
    if content is None:
        return True
    is_ours = _MARK.encode() in content.partition(b"\n")[0]
    return is_ours and not content.startswith(beginning.encode())


@cache
def _readme() -> str:
    return f"<!-- {_MARK} -->\n" + files(__package__).joinpath("lake_readme.md").read_text("utf-8")


@cache
def _fixed_views() -> str:
    """Every view but `runs`, which no other uses."""
    usage = "-- It defines every table and view for DuckDB. Run it with the lake as the working directory.\n"
    tables = (_create(table, _select_files(table)) for table in TABLES.values())
    views = (_create(view, view.sql) for view in VIEWS.values() if view is not RUNS)
    return "".join([usage, *tables, *views])


def _select_files(table: Table) -> str:
    """Selects all of a table's files, after an empty row set that has today's columns, which older files may lack."""
    columns = ", ".join(f"NULL::{column.type} AS {identifier(column.name)}" for column in table.columns)
    parquet = f"read_parquet('{table.name}/part-*.parquet', union_by_name = true, hive_partitioning = false)"
    return f"SELECT {columns} WHERE false\nUNION ALL BY NAME FROM {parquet}"


def _create(declared: Table | View, select: str) -> str:
    comment = textwrap.fill(declared.description, _COMMENT_WIDTH, initial_indent="-- ", subsequent_indent="-- ")
    declaration = declared.declaration if isinstance(declared, View) else f"VIEW {declared.name} AS"
    return f"\n{comment}\nCREATE OR REPLACE {declaration}\n{select.strip()};\n"
