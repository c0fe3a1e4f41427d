"""Named queries that SQL alone does not fit."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfarrow.analyses.rows import Row, result_of
from tfarrow.sql.database import Database
from tfarrow.sql.named_queries import NamedQuery, Parameter, header_entry, parameter_entries
from tfarrow.sql.result import Result
from tfarrow.tables.declaration import Column


@dataclass(frozen=True)
class Answer:
    """A row can have keys beyond the query's columns. Each note is one or more whole sentences."""

    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ComputedQuery(NamedQuery):
    """`compute` takes the database, and the parameters by name. `sql` only shows what it reads."""

    declared_columns: Sequence[Column]
    compute: Callable[..., Answer]

    def _answer(self, database: Database, values: Mapping[str, Any]) -> Result:
        answer = self.compute(database, **values)
        return result_of(self.declared_columns, answer.rows, answer.notes)


def computed_query(
    compute: Callable[..., Answer],
    summary: str,
    details: str,
    *,
    parameters: dict[str, Parameter],
    columns: Sequence[Column],
    when_empty: str,
    reads: Sequence[str],
) -> ComputedQuery:
    """Makes a query that is named after its function, and documents itself as a file in queries/ does."""
    ending = [
        *(f"column {column.name}: {column.description}" for column in columns),
        f"empty: {when_empty}",
        f"{compute.__module__} computes this in Python, from the rows of the statements below.",
    ]
    header = [*map(header_entry, (summary, details)), *parameter_entries(parameters), *map(header_entry, ending)]
    statements = [f"\n{textwrap.dedent(statement).strip()};" for statement in reads]
    return ComputedQuery(
        name=compute.__name__,
        summary=summary,
        details=details,
        parameters=parameters,
        columns={column.name: column.description for column in columns},
        when_empty=when_empty,
        sql="\n".join([*header, *statements]) + "\n",
        declared_columns=columns,
        compute=compute,
    )
