"""Writes a report to its file."""

from __future__ import annotations

from contextlib import closing
from importlib.util import find_spec

from tfarrow.errors import UsageError
from tfarrow.render.files import replacing
from tfarrow.sql.database import Database
from tfarrow.sql.measuring import Choice
from tfarrow.sql.selection import Runs


def check_request(base: Runs, candidate: Runs) -> None:
    """Refuses what cannot work, before any time is spent on the lake."""
    if (base is None) != (candidate is None):
        raise UsageError("A comparison needs both a base and a candidate.")
    if not (find_spec("altair") and find_spec("vl_convert")):
        raise UsageError(
            "A report needs Altair and vl-convert, which are tfarrow's extra `report`. "
            "Install them with: pip install altair vl-convert-python"
        )


def write_report(
    database: Database, path: str, title: str, run: Runs, base: Runs, candidate: Runs, choice: Choice
) -> None:
    from tfarrow.report.page import page  # it needs Altair, which is optional and slow to import
    from tfarrow.report.subject import Subject

    with replacing(path) as draft, closing(Subject(database, title, run, base, candidate, choice)) as subject:
        html = page(subject)
        with open(draft, "w", encoding="utf-8", newline="") as file:
            file.write(html)
