"""`remove --older-than`, and the conversion that does not bring expired runs back."""

import os
import time
from datetime import timedelta

import pytest

import tfarrow
from support.making import EPOCH_US, message, op, save, step

DAY = 86_400


def recorded(days_ago):
    return step(op("mm", "MatMul", start=int((time.time() - days_ago * DAY) * 1e6) - EPOCH_US))


@pytest.fixture
def logs(tmp_path, lake):
    costs = message("CostGraphDef", node=[{"name": "a", "compute_cost": 1}])
    files = {
        "old/m.pb": (recorded(40), 40),
        "old_but_copied/m.pb": (recorded(40), 0),
        "new/m.pb": (recorded(2), 2),
        "resumed/1.pb": (recorded(40), 40),
        "resumed/2.pb": (recorded(2), 2),
        "old_costs/cost_graph.pb": (costs, 40),
        "new_costs/cost_graph.pb": (costs, 2),
    }
    for name, (content, days_ago) in files.items():
        os.utime(save(tmp_path / "logs" / name, content), (time.time() - days_ago * DAY,) * 2)
    lake.convert(tmp_path / "logs")
    lake.add(costs, "no_time")
    return tmp_path / "logs"


@pytest.mark.parametrize("age", ["30d", "4w", "72h", "4320m", "259200s", "2.5d", timedelta(days=3)])
def test_a_run_is_as_old_as_the_last_that_it_recorded_or_else_as_its_files(logs, lake, age):
    assert lake.remove(older_than=age, dry_run=True) == ["old", "old_but_copied", "old_costs"]


def test_a_selector_narrows_it_and_nothing_old_is_no_error(logs, lake, cli):
    assert "Removed 1 run: old_costs" in cli("remove", "lake", "*costs", "--older-than", "30d").stdout
    assert "No run to remove is older than 99d" in cli("remove", "lake", "--older-than", "99d").stdout
    assert len(lake.select()) == 6


def test_a_nightly_job_does_not_bring_expired_runs_back(logs, lake, cli):
    (logs / "old_but_copied" / "m.pb").unlink()
    cli("remove", "lake", "--older-than", "30d")
    assert "2 files passed over (too old)" in cli("convert", logs, "-o", "lake", "--newer-than", "30d").stdout
    assert lake.select() == ["new", "new_costs", "no_time", "resumed"]


@pytest.mark.parametrize("arguments", [[], ["--older-than", "30"], ["--older-than", "-1d"], ["--older-than", "1M"]])
def test_without_a_clear_request_nothing_is_removed(logs, lake, cli, arguments):
    cli("remove", "lake", *arguments, status=2)
    with pytest.raises(tfarrow.UsageError):
        lake.remove(older_than=30)
    assert len(lake.select()) == 7
