"""Converting XSpace traces: tfarrow against XProf's Parquet export, and memory and time up to a gigabyte."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from event_files import XSpace
from racing import TFARROW, arguments, race, run, size_of, verdict, workspace

XPROF_EXPORT = """
import pathlib, sys
from xprof.convert.events_db.python.pywrap_events_db_c_api import xspace_to_parquet
logs, target = map(pathlib.Path, sys.argv[1:])
target.mkdir()
for index, path in enumerate(logs.rglob("*.xplane.pb")):
    xspace_to_parquet(input_path=path, output_path=target / f"{index}.parquet")
"""
RENUMBERED = ("_p", "_c", "step_num", "correlation_id")
COPY_BIT, WIDTH_BIT = 42, 55  # a copy's number goes above any real time, in varints of one width


def length(size: int) -> bytes:
    groups = [size >> shift & 0x7F for shift in range(0, size.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def events_of(line, names: dict[int, str], copy: int) -> np.ndarray:
    def moved(value: int) -> int:
        return value % 2**COPY_BIT | copy << COPY_BIT | 1 << WIDTH_BIT

    only_events = type(line)(events=line.events)
    for event in only_events.events:
        event.offset_ps = moved(event.offset_ps)
        for stat in event.stats:
            if names[stat.metadata_id] in RENUMBERED:
                stat.int64_value = moved(stat.int64_value or stat.uint64_value)
    return np.frombuffer(only_events.SerializeToString(), np.uint8)


def write_longer(source: Path, target: Path, size: float = 0, copies: int = 0) -> None:
    """The same threads running for longer: each line's events again and again, with new times, steps and links."""
    space = XSpace.FromString(source.read_bytes())
    templates = {}
    for plane in space.planes:
        names = {key: entry.name for key, entry in plane.stat_metadata.items()}
        templates[plane.name] = [[events_of(line, names, copy) for copy in (0, 1)] for line in plane.lines]
    copies = copies or int(np.ceil(size / sum(len(first) for lines in templates.values() for first, _ in lines)))
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        for plane in space.planes:
            heads = []
            for line, (first, _) in zip(plane.lines, templates[plane.name], strict=True):
                line.ClearField("events")
                heads.append(b"\x1a" + length(line.ByteSize() + len(first) * copies) + line.SerializeToString())
            plane.ClearField("lines")
            body = sum(map(len, heads)) + copies * sum(len(first) for first, _ in templates[plane.name])
            file.write(b"\x0a" + length(plane.ByteSize() + body) + plane.SerializeToString())
            for head, (first, second) in zip(heads, templates[plane.name], strict=True):
                file.write(head)
                places = np.flatnonzero(first != second)
                for copy in range(copies):
                    events = first.copy()
                    events[places] += copy % 128
                    events[places + 1] += copy // 128
                    file.write(events.tobytes())


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--xprof-python", type=Path, help="a Python that has xprof; without it, that race is left out")
    parser.add_argument("--copies", type=int, default=6)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[100, 300, 1000])
    args = parser.parse_args()
    with workspace(args.profiles, "*.xplane.pb") as (scratch, source):
        if args.xprof_python:
            for copy in range(args.copies):
                (scratch / "logs" / f"run{copy}").mkdir(parents=True)
                shutil.copy(source, scratch / "logs" / f"run{copy}")
            print(f"{args.copies} copies, {size_of(scratch / 'logs') / 1e6:.0f} MB")
            entrants = {
                "tfarrow": ([*TFARROW, "convert", scratch / "logs", "--jobs", 1, "-o"], 1),
                "XProf": ([args.xprof_python, "-c", XPROF_EXPORT, scratch / "logs"], 1),
            }
            ours, theirs = race(entrants, scratch, args.rounds).values()
            verdict("Speed against XProf, by CPU time", theirs.cpu / ours.cpu, at_least=4)
        print("| MB | Events | CPU s | CPU s a GB | Peak MB |\n|--:|--:|--:|--:|--:|")
        rates = []
        for megabytes in args.megabytes:
            write_longer(source, trace := scratch / "long" / "host.xplane.pb", megabytes * 1e6)
            timing = run(
                [*TFARROW, "convert", trace, "--jobs", 1, "--strict", "-o", lake := scratch / f"lake{megabytes}"], 1
            )
            events = sum(pq.read_metadata(part).num_rows for part in (lake / "trace_events").iterdir())
            rates.append(timing.cpu / size_of(trace) * 1e9)
            costs = f"{timing.cpu:.1f} | {rates[-1]:.1f} | {timing.peak_bytes / 1e6:.0f}"
            print(f"| {size_of(trace) / 1e6:.0f} | {events:,} | {costs} |", flush=True)
        if rates:
            verdict("Time a byte, largest against smallest", rates[-1] / rates[0], at_most=1.25)
            verdict("Peak memory against the file's size", timing.peak_bytes / size_of(trace), at_most=4)


if __name__ == "__main__":
    main()
