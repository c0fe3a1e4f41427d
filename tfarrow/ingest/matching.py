"""Opens a file, and tells by its content whether it is a source that the lake already has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tfarrow.errors import InputError, UnreadableInput, cause_of
from tfarrow.filesystems import is_gone, is_uri
from tfarrow.ingest.find import FoundFile
from tfarrow.inputs.detect import Hints
from tfarrow.inputs.unwrap import Input
from tfarrow.lake.labels import MEMORY_PREFIX
from tfarrow.lake.manifest import SourceEntry
from tfarrow.tables.formats import EVENT


@contextmanager
def open_input(file: FoundFile, given_type: str | None) -> Iterator[Input]:
    """Opens the file and detects its type. Whatever goes wrong with it, here or in the block, is an InputError."""
    if file.error:
        raise UnreadableInput(file.error)
    try:
        with file.open() as stream:
            yield Input(stream, file.size, Hints(file.name, given_type, file.named))
    except OSError as error:
        raise UnreadableInput(f"cannot be read: {cause_of(error)}.") from None
    except MemoryError:
        raise InputError("needs more memory than is free.") from None


def match_by_content(
    file: FoundFile, run: str, given_type: str | None, candidates: Sequence[SourceEntry]
) -> SourceEntry | None:
    """Finds the source whose content the file has, or has grown from. Its own path wins a tie, and then its run."""
    if not candidates:
        return None
    with open_input(file, given_type) as opened:
        extent = opened.longest_held(entry.extent for entry in candidates)
    matching = [entry for entry in candidates if entry.extent == extent]
    return max(matching, key=lambda entry: (entry.path == file.path, entry.run == run), default=None)


def earlier_parts(file: FoundFile, run: str, given_type: str | None, known: Sequence[SourceEntry]) -> list[SourceEntry]:
    """The sources that were read from the file while it was half written, and that its content now goes on from."""
    in_run = [] if file.is_in_memory else [entry for entry in known if entry.run == run and not entry.can_grow]
    return prefixes_of(file, given_type, [one for one in in_run if one.path == file.path or _may_have_moved(one)])


def _may_have_moved(entry: SourceEntry) -> bool:
    """An object is not moved, and asking the store would take a request for each."""
    return not is_uri(entry.path) and not entry.path.startswith(MEMORY_PREFIX) and is_gone(entry.path)


def prefixes_of(file: FoundFile, given_type: str | None, candidates: Sequence[SourceEntry]) -> list[SourceEntry]:
    """Those with whose content a file begins, if that is no file of records."""
    if not candidates:
        return []
    with open_input(file, given_type) as opened:
        prefixes = [] if opened.can_grow else opened.prefixes_among(entry.extent for entry in candidates)
    return [entry for entry in candidates if entry.extent in prefixes]


def match_as_cut(file: FoundFile, run: str, given_type: str | None, known: Sequence[SourceEntry]) -> SourceEntry | None:
    """Finds the source whose beginning the file is, as when it is being copied over itself."""
    candidates = [entry for entry in known if entry.run == run and entry.cuts and entry.extent.length > file.size]
    if not candidates or file.is_in_memory:
        return None
    with open_input(file, given_type) as opened:
        digest = opened.digest()
    return next((entry for entry in candidates if digest in entry.cuts), None)


def match_by_edges(
    file: FoundFile, run: str, given_type: str | None, candidates: Sequence[SourceEntry]
) -> SourceEntry | None:
    """Finds the source that the file has grown from in place, reading only both ends of that source's content."""
    in_place = [entry for entry in candidates if entry.path == file.path and entry.run == run]
    if not in_place:
        return None
    latest = in_place[-1]  # entries come in the order of their last writing
    # A source with no event yet has not been compared with the run's other event files.
    may_be_a_copy = latest.message_type == EVENT.name and latest.first_event is None
    if may_be_a_copy or latest.edges is None or not latest.extent.length or file.size <= latest.stamp.size:
        return None
    with open_input(file, given_type) as opened:
        return latest if opened.content.edges(latest.extent.length) == latest.edges else None
