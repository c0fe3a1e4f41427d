"""What can be looked up without a lake: `tables`, and the list of queries."""

from __future__ import annotations

import shutil
import textwrap
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import click

from tfarrow.cli.options import example, output_options
from tfarrow.cli.printing import show
from tfarrow.errors import UsageError

if TYPE_CHECKING:
    from tfarrow.sql.result import Result

_WIDEST_LINE = 140
_NARROWEST_DESCRIPTION = 30


def query_list() -> Result:
    from tfarrow.analyses.catalog import all_queries
    from tfarrow.sql.result import Result

    queries = all_queries()
    return Result.of_texts({"name": list(queries), "answers": [query.summary for query in queries.values()]})


@click.command(epilog=example("tfarrow tables ops"))
@click.argument("table", required=False)
@output_options
def tables(table: str | None, **output: Any) -> None:
    """Say what each table means, or each column of TABLE."""
    from tfarrow.tables import TABLES, VIEWS, Table, View

    declared: dict[str, Table | View] = {**VIEWS, **TABLES}
    if table is None:
        heading = ""
        rows = {
            "name": list(declared),
            "kind": [VIEWS[name].sort if name in VIEWS else "table" for name in declared],
            "description": [one.description for one in declared.values()],
        }
    elif found := declared.get(table.lower()):
        heading = found.description
        rows = {
            "name": [column.name for column in found.columns],
            "type": [column.type for column in found.columns],
            "description": [column.description for column in found.columns],
        }
    else:
        close = get_close_matches(table, declared, 1)
        advice = f"Did you mean {close[0]}?" if close else "`tfarrow tables` lists them, and takes no lake."
        raise UsageError(f"There is no table {table!r}. {advice}")
    if output["format"] in (None, "table") and output["output"] is None:
        _print_wrapped(heading, *rows.values())
    else:
        from tfarrow.sql.result import Result

        show(Result.of_texts(rows), **output)


def _print_wrapped(heading: str, names: list[str], types: list[str], descriptions: list[str]) -> None:
    width = min(shutil.get_terminal_size((120, 24)).columns, _WIDEST_LINE)
    if heading:
        click.echo(textwrap.fill(heading, width) + "\n")
    for name, type_, description in zip(names, types, descriptions, strict=True):
        start = f"{name:{max(map(len, names))}}  {type_:{max(map(len, types))}}  "
        wrap_at = max(width, len(start) + _NARROWEST_DESCRIPTION)
        click.echo(textwrap.fill(description, wrap_at, initial_indent=start, subsequent_indent=" " * len(start)))
