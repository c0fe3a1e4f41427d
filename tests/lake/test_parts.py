from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from support.engines import misread_by_fastparquet, read_by_fastparquet
from tfarrow.lake import parts, rewriting
from tfarrow.lake.folder import staged_path
from tfarrow.tables import TABLES, arrow

NAMES = TABLES["thread_names"]


def threads(source_id, *names):
    empty = {column.name: "" if column.type == "VARCHAR" else 0 for column in NAMES.columns}
    text = [column.name for column in NAMES.columns if column.type == "VARCHAR"][-1]
    return arrow.batch_of_rows(NAMES, [empty | {"source_id": source_id, text: name} for name in names])


def written(folder, *batches):
    with parts.Parts(str(folder)) as writers:
        for batch in batches:
            writers.add(NAMES, batch)
        (part,) = writers.close()
    return part, staged_path(str(folder), part.name)


def test_batches_with_different_dictionaries_share_a_row_group_and_read_back_as_plain_strings(tmp_path):
    batches = [threads(1, "a", "b", "a"), threads(2, "c", "a")]
    part, path = written(tmp_path, *batches)
    assert part.rows == 5
    assert part.owners == (1, 2)
    assert pq.ParquetFile(path).num_row_groups == 1
    assert pq.read_table(path).equals(arrow.for_users(NAMES, batches))


def test_a_full_group_is_written_alone_with_bounds_for_the_columns_that_queries_filter_on(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "GROUP_ROWS", 3)
    _, path = written(tmp_path, threads(1, "a"), threads(2, "b", "c", "d"), threads(3, "e"))
    bounds = duckdb.sql(
        f"SELECT stats_min, num_values FROM parquet_metadata('{path}') WHERE path_in_schema = 'source_id'"
    )
    assert bounds.fetchall() == [("1", 1), ("2", 3), ("3", 1)]


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_part_has_its_tables_schema(tmp_path, name):
    part = parts.empty_part(TABLES[name], str(tmp_path))
    assert pq.read_table(staged_path(str(tmp_path), part.name)).schema == arrow.schema(TABLES[name])


def test_a_part_is_written_again_without_an_owner(tmp_path):
    part, path = written(tmp_path, threads(1, "gone"), threads(2, "kept"))
    (rest,) = rewriting.without(part, path, {1}, str(tmp_path))
    assert pq.read_table(staged_path(str(tmp_path), rest.name)).equals(arrow.for_users(NAMES, [threads(2, "kept")]))
    assert rewriting.without(part, path, {1, 2}, str(tmp_path)) == []


def test_fastparquet_reads_what_pyarrow_does_or_refuses(real_lake):
    assert misread_by_fastparquet(real_lake) == []
    with pytest.raises((ValueError, IndexError)):
        read_by_fastparquet(next(Path(real_lake.path, "graph_attrs").iterdir()))
