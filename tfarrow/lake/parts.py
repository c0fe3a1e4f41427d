"""Writes Parquet parts into a staging folder."""

from __future__ import annotations

import os
from concurrent.futures import Executor, Future
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64

from tfarrow.columns import arrays
from tfarrow.filesystems import is_uri, open_file, upload
from tfarrow.lake.encodings import EDITION, writer_options
from tfarrow.lake.folder import new_token, staged_path
from tfarrow.lake.manifest import Part
from tfarrow.tables import TABLES, Table, arrow

# Batches wait until they fill a row group, by either of these measures.
GROUP_ROWS = 2**16
_GROUP_BYTES = 2**26
_LARGEST_GROUP_ROWS = 2**19
_HASHED_AT_A_TIME = 2**23
_SMALL_BYTES = 2**25


class PartWriter:
    """Writes one part of one table. Given a `pool`, it writes on that pool's threads while the caller goes on."""

    def __init__(self, table: Table, staging: str, pool: Executor | None = None) -> None:
        self._table, self._token, self._pool = table, new_token(), pool
        self._path = staged_path(staging, self._token)
        # A store gets the part once it is whole, so that no upload stays open while the input is read.
        self._sink = pa.BufferOutputStream() if is_uri(staging) else pa.OSFile(os.fsencode(self._path), "wb")
        self._parquet = pq.ParquetWriter(self._sink, arrow.working_schema(table), **writer_options(table))
        self._write_in_progress: Future[None] | None = None
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_rows = 0
        self._waiting_bytes = 0
        self._rows = 0
        self._owners: set[int] = set()

    def add(self, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        if self._table.owner:
            owners = arrays.to_numpy(batch[self._table.owner])
            self._owners.update(owners[arrays.changes(owners)].tolist())
        size = batch.get_total_buffer_size()
        if _fills_a_group(len(batch), size):  # merging its dictionaries with those that wait would copy it
            self.flush()
        self._waiting.append(batch)
        self._rows += len(batch)
        self._waiting_rows += len(batch)
        self._waiting_bytes += size
        if _fills_a_group(self._waiting_rows, self._waiting_bytes):
            self.flush()

    def flush(self) -> None:
        """Starts to write the batches that wait, as one row group."""
        if not self._waiting:
            return
        rows = pa.Table.from_batches(self._waiting)
        self._waiting, self._waiting_rows, self._waiting_bytes = [], 0, 0
        self._wait()
        if self._pool:
            self._write_in_progress = self._pool.submit(self._write, rows)
        else:
            self._write(rows)

    def close(self) -> Part:
        self.flush()
        self._wait()
        self._parquet.add_key_value_metadata(arrow.schema(self._table).metadata)
        self._parquet.close()
        size, digest = self._store()
        return Part(
            table=self._table.name,
            name=self._token,
            rows=self._rows,
            size_bytes=size,
            digest=digest,
            columns=columns_of(self._table),
            owners=tuple(sorted(self._owners)),
            encoding=EDITION,
        )

    def abandon(self) -> None:
        """Lets go of the file, whether or not it was finished. It goes with the staging folder."""
        for release in (self._wait, self._parquet.close, self._sink.close):
            with suppress(OSError):
                release()
        self._parquet.is_open = False  # after a failed write, pyarrow would try to close it again when it is collected

    def _write(self, rows: pa.Table) -> None:
        # When the dictionary changes within a row group, pyarrow stores the rest of the column plain.
        self._parquet.write_table(rows.unify_dictionaries(), row_group_size=_LARGEST_GROUP_ROWS)

    def _wait(self) -> None:
        if self._write_in_progress:
            self._write_in_progress.result()

    def _store(self) -> tuple[int, int]:
        """Leaves the finished file in the staging folder, and returns its size and digest."""
        if is_uri(self._path):
            content = self._sink.getvalue()
            upload(self._path, content)
            return size_and_digest(pa.BufferReader(content))
        self._sink.close()
        with open_file(self._path) as file:
            return size_and_digest(file)


def _fills_a_group(rows: int, size: int) -> bool:
    return rows >= GROUP_ROWS or size >= _GROUP_BYTES


class Parts:
    """Writes a part for each table that gets rows."""

    def __init__(self, staging: str, pool: Executor | None = None) -> None:
        self._staging, self._pool = staging, pool
        self._writers: dict[Table, PartWriter] = {}

    def __enter__(self) -> Parts:
        return self

    def __exit__(self, *_: object) -> None:
        for writer in self._writers.values():
            writer.abandon()

    def add(self, table: Table, batch: pa.RecordBatch) -> None:
        if table not in self._writers:
            self._writers[table] = PartWriter(table, self._staging, self._pool)
        self._writers[table].add(batch)

    def close(self) -> list[Part]:
        for writer in self._writers.values():
            writer.flush()  # so that a pool writes them side by side
        return [writer.close() for writer in self._writers.values()]


def empty_part(table: Table, staging: str) -> Part:
    writer = PartWriter(table, staging)
    try:
        return writer.close()
    finally:
        writer.abandon()


def columns_of(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns)


def is_of_later_release(part: Part) -> bool:
    """Whether it has a table or a column that this release does not know, and so could not write again."""
    return part.table not in TABLES or not set(part.columns).issubset(columns_of(TABLES[part.table]))


def is_outdated(part: Part) -> bool:
    """Whether it lacks a newer column, or has an encoding that not every engine reads right."""
    if is_of_later_release(part):
        return False
    return part.columns != columns_of(TABLES[part.table]) or (part.rows > 0 and part.encoding < EDITION)


def is_small(part: Part) -> bool:
    """Whether it is worth merging."""
    return part.size_bytes < _SMALL_BYTES and not is_of_later_release(part)


def size_and_digest(file: pa.NativeFile) -> tuple[int, int]:
    digest = xxh3_64()
    while chunk := file.read(_HASHED_AT_A_TIME):
        digest.update(chunk)
    return file.tell(), digest.intdigest()
