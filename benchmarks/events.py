"""Converting event files: tfarrow against ptars and against a protobuf loop into pandas."""

import sys
from pathlib import Path

import duckdb

from event_files import distinct_steps, write_events
from racing import TFARROW, arguments, race, size_of, verdict, workspace

HERE = Path(__file__).parent


def totals(output: Path) -> tuple[object, ...]:
    """Whoever wins must have done the work."""
    counted = ("node_stats", "node_outputs", "node_memory", "allocations", "cost_nodes", "cost_outputs")
    counts = [duckdb.sql(f"SELECT count(*) FROM '{output}/{table}/*.parquet'").fetchall()[0] for table in counted]
    return *counts, duckdb.sql(f"SELECT sum(all_end_rel_nanos) FROM '{output}/node_stats/*.parquet'").fetchall()[0]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=300)
    args = parser.parse_args()
    with workspace(args.profiles, "*tfevents*") as (scratch, source):
        logs, copies = scratch / "logs", 0
        while not copies or size_of(logs) < args.megabytes * 1e6:
            write_events(logs / f"run{copies}" / "events.out.tfevents.1.host", distinct_steps(source, copies))
            copies += 1
        print(f"{size_of(logs) / 1e6:.0f} MB in {copies} event files")
        entrants = {
            "tfarrow, one core": ([*TFARROW, "convert", logs, "--jobs", 1, "-o"], 1),
            "ptars, one core": ([sys.executable, HERE / "peer_ptars.py", logs], 1),
            "protobuf loop, one core": ([sys.executable, HERE / "peer_loop.py", logs], 1),
            "tfarrow, two cores": ([*TFARROW, "convert", logs, "--jobs", 2, "-o"], 2),
        }
        ours, ptars, loop, _ = race(entrants, scratch, args.rounds).values()
        if len({totals(scratch / name) for name in entrants}) != 1:
            sys.exit("The outputs differ.")
        verdict("Speed against ptars, by CPU time", ptars.cpu / ours.cpu, at_least=1.5)
        verdict("Input against the lake", size_of(logs) / size_of(scratch / "tfarrow, one core"), at_least=8)
        verdict("Speed against the loop", loop.wall / ours.wall, at_least=8)


if __name__ == "__main__":
    main()
