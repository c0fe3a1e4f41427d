"""Whether the runs of a comparison of work are for one kind of device, and whether their dumps are whole."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tfarrow.analyses.dumps import Dump
from tfarrow.analyses.rows import Row, fetch
from tfarrow.errors import QueryError
from tfarrow.sql.database import Database

_TARGETS = """
    SELECT run, platform, if(platform = 'cpu', NULL, coalesce(card, 'GPU of capability ' || capability)) AS card
    FROM (
        SELECT run, max(platform) AS platform FROM hlo_modules
        WHERE profile_id IN (SELECT profile_id FROM work_steps())
        GROUP BY run
    )
    LEFT JOIN (SELECT run, max(card) AS card, max(capability) AS capability FROM accelerators GROUP BY run) USING (run)
    ORDER BY run"""
_PEAKS = """
    SELECT count(DISTINCT peaks) <= 1 AS are_equal
    FROM (SELECT list((compute_type, peak_flops_per_second, peak_bytes_per_second) ORDER BY compute_type) AS peaks
          FROM run_peaks GROUP BY run)"""
_ERRORS = "SELECT run, min(message) AS message FROM problems WHERE severity = 'error' GROUP BY run ORDER BY run"


def refuse_unlike_dumps(database: Database, dumps: Mapping[str, Dump]) -> None:
    """A file that could not be read may be the main program, and another device gets other kernels and buffers."""
    for row in fetch(database, _ERRORS):
        if row["run"] in dumps:
            raise QueryError(f"The dump of the run {row['run']} is not whole: {row['message']} Dump it again.")
    for dump in dumps.values():
        if not dump.is_measurable:
            raise QueryError(f"The run {dump.run} has no work to compare. {dump.what_is_missing}")
    targets = fetch(database, _TARGETS)
    if len({row["card"] for row in targets}) > 1 or len({row["platform"] for row in targets} - {None}) > 1:
        raise QueryError(
            f"The programs are for different targets, so their work and memory do not compare: {_listed(targets)}. "
            "Compile both sides for one device, and keep each dump's gpu_target_config.pbtxt."
        )


def _listed(targets: Iterable[Row]) -> str:
    def name(row: Row) -> str:
        if row["platform"] in ("cpu", "tpu") and not row["card"]:
            return f"a {row['platform'].upper()}"
        return str(row["card"] or "an unknown device")

    one_run_each = {name(row): row["run"] for row in targets}
    return ", and ".join(f"{run} is for {target}" for target, run in one_run_each.items())


def have_equal_peaks(database: Database) -> bool:
    """If not, the floor would change with no edit."""
    return bool(fetch(database, _PEAKS)[0]["are_equal"])
