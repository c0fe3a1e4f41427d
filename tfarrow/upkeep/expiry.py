"""Finds the runs that are older than some age."""

from __future__ import annotations

from tfarrow.lake import history
from tfarrow.lake.folder import Folder
from tfarrow.lake.manifest import State
from tfarrow.sql.database import Database, on_newest_commit

# A clock that nobody set tells no time.
_EARLIEST_SECONDS = 1_000_000_000

_OLD_RUNS = f"""
    WITH recorded AS (
        SELECT run, max(seconds) AS seconds
        FROM (
            SELECT run, greatest(if(clock = 'epoch', start_ns / 1e9, NULL), wall_time) AS seconds FROM profiles
            UNION ALL
            SELECT run, wall_time FROM scalars
        )
        WHERE seconds >= {_EARLIEST_SECONDS} AND isfinite(seconds)
        GROUP BY run
    )
    SELECT run FROM (SELECT run, epoch(max(modified_at)) AS file_seconds FROM sources GROUP BY run)
    LEFT JOIN recorded USING (run)
    WHERE coalesce(seconds, file_seconds) < $before"""


def runs_before(folder: Folder, state: State, seconds: float) -> set[str]:
    """Those in which nothing is newer than this time, by what they recorded, or else by their files."""
    old = on_newest_commit(
        lambda: Database(folder, history.load(folder, state)),
        lambda database: database.execute(_OLD_RUNS, {"before": seconds}),
    )
    return set(old.to_arrow()["run"].to_pylist())
