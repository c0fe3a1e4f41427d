"""Aligned text and Markdown, for people."""

from __future__ import annotations

import re

import pyarrow as pa
from rich.cells import cell_len

from tfarrow.render.cells import cell_writer, printable
from tfarrow.render.exact import is_long_id, python_values
from tfarrow.render.words import shortened, some_of

_GAP = "  "
_NARROWEST_TEXT = 20
_NAMES_LISTED = 4


def cells_of(table: pa.Table, exact: bool) -> list[list[str]]:
    """Each column's heading and cells."""
    return [
        [printable(name), *map(cell_writer(name, exact), python_values(column))]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def is_numeric(type_: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_))


def as_table(table: pa.Table, exact: bool = False, width: int | None = None, max_rows: int | None = None) -> str:
    """Aligns the columns. To fit `width`, long text is shortened in the middle. A number never is."""
    if not table.num_columns:
        return ""
    columns = cells_of(table.slice(0, max_rows), exact)
    lines = aligned(columns, list(map(is_numeric, table.schema.types)), width, ruled=True)
    if max_rows is not None and table.num_rows > max_rows:
        lines.append(f"({max_rows:,} of {table.num_rows:,} rows)")
    return "\n".join(lines if table.num_rows else [*lines, "(no rows)"])


def for_a_terminal(table: pa.Table, statement: str = "") -> tuple[pa.Table, str]:
    """Leaves out long ids and columns that are all null, and gives a line that says so, or else an empty one.

    A column that the user's own `statement` names or computes was asked for, and stays.
    """
    named = set(re.findall(r"\w+", statement.lower()))
    unasked = [name for name in table.column_names if name.isidentifier() and name.lower() not in named]
    ids = [name for name in unasked if table.num_rows and is_long_id(name, table[name])]
    nulls = [name for name in unasked if table[name].null_count == table.num_rows > 0]
    if len(ids) + len(nulls) in (0, table.num_columns):
        return table, ""
    reasons = [
        f"{what}: {some_of(names, _NAMES_LISTED)}" for what, names in (("ids", ids), ("all null", nulls)) if names
    ]
    return table.drop_columns(ids + nulls), printable(f"(Left out, as {'; as '.join(reasons)}. --exact shows all.)")


def aligned(columns: list[list[str]], is_number: list[bool], width: int | None, ruled: bool = False) -> list[str]:
    """A line for each row of these columns of cells. `ruled` draws a rule under the first."""
    widths = [max(map(cell_len, column)) for column in columns]
    if width:
        widths = _narrowed(widths, is_number, width)
    lines = [
        _GAP.join(_fit(cell, room, right) for cell, room, right in zip(row, widths, is_number, strict=True)).rstrip()
        for row in zip(*columns, strict=True)
    ]
    if ruled:
        lines.insert(1, _GAP.join("─" * room for room in widths))
    return lines


def _narrowed(widths: list[int], is_number: list[bool], room: int) -> list[int]:
    """Takes from the widest text column until all fit in `room`, or no text column has more to give."""
    widths = list(widths)
    texts = [index for index, number in enumerate(is_number) if not number]
    while texts and sum(widths) + len(_GAP) * (len(widths) - 1) > room:
        widest = max(texts, key=lambda index: widths[index])
        if widths[widest] <= _NARROWEST_TEXT:
            break
        widths[widest] -= 1
    return widths


def _fit(text: str, room: int, right: bool) -> str:
    cell, length = text, room
    while cell_len(cell) > room:  # a character can take two cells
        cell = shortened(text, length)
        length -= 1
    padding = " " * (room - cell_len(cell))
    return padding + cell if right else cell + padding


def as_markdown(table: pa.Table, exact: bool = False) -> str:
    if not table.num_columns:
        return ""
    rows = [list(map(markdown_text, row)) for row in zip(*cells_of(table, exact), strict=True)]
    rows.insert(1, ["---:" if is_numeric(type_) else "---" for type_ in table.schema.types])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown_text(text: str) -> str:
    """Escapes text for Markdown, but for underscores inside a word: they mean nothing, and fill the names of ops."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # GitHub finds mentions after it has taken escapes off, so only a character between stops one: a word joiner.
    return re.sub(r"(?<![A-Za-z0-9])@(?=\w)", "@&#8288;", escaped)
