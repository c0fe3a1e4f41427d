"""Every named query: the files in queries/, and those that are computed in Python."""

from __future__ import annotations

from difflib import get_close_matches
from functools import cache

from tfarrow.errors import QueryError
from tfarrow.sql.named_queries import NamedQuery, sql_queries


def all_queries() -> dict[str, NamedQuery]:
    """By name, in order of name."""
    return dict(sorted((_in_sql() | _computed()).items()))


def named_query(name: str) -> NamedQuery:
    """Finds a query, whether its name is written with underscores or with hyphens."""
    spelled = name.replace("-", "_")
    if query := _in_sql().get(spelled) or _computed().get(spelled):
        return query
    close = get_close_matches(name, all_queries(), 1)
    advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(all_queries())}."
    raise QueryError(f"There is no query named {name!r}. {advice}")


@cache
def _in_sql() -> dict[str, NamedQuery]:
    return {query.name: query for query in sql_queries()}


def _computed() -> dict[str, NamedQuery]:
    # Imported here, so that a query in plain SQL starts without them.
    from tfarrow.analyses import critical_path, history, input_bottleneck
    from tfarrow.analyses.devices import collectives, host_time, idle_time

    modules = collectives, critical_path, history, host_time, idle_time, input_bottleneck
    return {module.QUERY.name: module.QUERY for module in modules}
