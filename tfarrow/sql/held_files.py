"""Keeps the parts of a long-lived connection open. A file that is open can be read after a writer has deleted it."""

from __future__ import annotations

import errno
import os
import resource
import weakref
from contextlib import ExitStack, suppress

import duckdb
import pyarrow as pa

from tfarrow.columns import arrays
from tfarrow.errors import LakeError

_SPARE_DESCRIPTORS = 256  # for DuckDB, which opens each file again while it reads it, and for the user's program


class HeldFiles:
    def __init__(self) -> None:
        self._closing = ExitStack()
        weakref.finalize(self, self._closing.close)

    def open(self, path: str) -> str:
        """Gives a path that leads to the file for as long as this object lives."""
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            if error.errno != errno.EMFILE:
                raise
            raise LakeError(f"{path} is one file too many to keep open. Run `tfarrow compact`.") from None
        self._closing.callback(os.close, descriptor)
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft_limit < descriptor + _SPARE_DESCRIPTORS:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (descriptor + _SPARE_DESCRIPTORS, hard_limit))
        return f"/dev/fd/{descriptor}"

    def for_as_long_as(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
        """Ties this object to the database, which a cursor or a relation can keep alive without the connection."""
        anchor = pa.table({"unused": arrays.texts([])})
        weakref.finalize(anchor, lambda _: None, self)
        connection.execute("CREATE SCHEMA held; USE held")
        connection.from_arrow(anchor).create_view("files")
        connection.execute("USE main")
        return connection
