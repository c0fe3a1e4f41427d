"""A file's bytes as a stream that goes forward only, with compression taken off."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from xxhash import xxh3_64, xxh3_64_intdigest

from tfarrow import limits
from tfarrow.errors import InputError, LimitExceeded
from tfarrow.inputs.compression import Decompressed, compression_of

HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**20
_EDGE_BYTES = 2**12
_UNKNOWN_SIZE = 2**62


class Content:
    """The decompressed bytes of one file, with how many have been read and a hash of those.

    `head` is their beginning, which can be looked at without reading.
    """

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.size = size  # a file that is still growing is read as it was when it was found
        self.compression: str | None = None  # the outermost layer's
        self.position = 0
        self.hash = xxh3_64()
        self.head = file.read(min(HEAD_BYTES, size))
        file.seek(0)
        self._file, self._file_size = file, size
        self._stream: Any = file
        self._layers: list[Decompressed] = []
        while compression := compression_of(self.head):
            self._take_off(compression, size)

    def _take_off(self, compression: str, file_size: int) -> None:
        if len(self._layers) == limits.COMPRESSION_LAYERS:
            raise LimitExceeded(f"is compressed more than {limits.COMPRESSION_LAYERS} times over.")
        layer = Decompressed(self._stream, compression, file_size)
        self._layers.append(layer)
        rest = io.BufferedReader(layer, HEAD_BYTES)
        self.head = rest.read(HEAD_BYTES)
        self._stream = io.BufferedReader(_Rewound(self.head, rest), HEAD_BYTES)
        self.compression = self.compression or compression
        self.size = _UNKNOWN_SIZE

    @property
    def cut(self) -> bool:
        """Whether reading has met the early end of a compressed stream."""
        return any(layer.cut for layer in self._layers)

    @property
    def file_position(self) -> int:
        return self._file.tell()

    @contextmanager
    def read_ahead(self) -> Iterator[Content]:
        """The same content from its beginning, to look further than `head`. This one stays where it is."""
        position = self._file.tell()
        self._file.seek(0)
        try:
            yield Content(self._file, self._file_size)
        finally:
            self._file.seek(position)

    def read(self, count: int) -> bytes:
        """The next `count` bytes, or fewer at the end. A compressed stream that ends early is an error."""
        data = self.read_unhashed(min(count, self.size - self.position))
        self.hash.update(data)
        if len(data) < count and self.cut:
            raise InputError(
                f"is cut short: its {self.compression} stream ends after {self.position:,} bytes of content."
            )
        return data

    def read_to(self, length: int | None) -> tuple[int, int]:
        """Reads to that place or to the end, and returns how far it got and the hash of that much."""
        while self.read(_CHUNK_BYTES if length is None else min(_CHUNK_BYTES, length - self.position)):
            pass
        return self.position, self.hash.intdigest()

    def read_unhashed(self, count: int) -> bytes:
        """The next bytes, for a reader that keeps its own hash, stays within `size`, and judges a cut itself."""
        data: bytes
        if self.compression and count > _CHUNK_BYTES:
            # The count may come from a damaged length, so memory is taken only as the stream proves to hold more.
            gathered = io.BytesIO()
            while chunk := self._stream.read(min(count - gathered.tell(), _CHUNK_BYTES)):
                gathered.write(chunk)
            data = gathered.getvalue()
        else:
            data = self._stream.read(count)
        self.position += len(data)
        return data

    def skip_to(self, position: int) -> None:
        if self.compression:
            for start in range(self.position, position, _CHUNK_BYTES):
                self._stream.read(min(_CHUNK_BYTES, position - start))
        else:
            self._stream.seek(position)
        self.position = position

    def edges(self, length: int) -> int | None:
        """A hash of both ends of the first `length` bytes, unless they are compressed. Reading cannot go on after."""
        if self.compression:
            return None
        count = min(length, _EDGE_BYTES)
        self._file.seek(length - count)
        return xxh3_64_intdigest(self.head[:count] + self._file.read(count))


class _Rewound(io.RawIOBase):
    """A stream with what was already read of it put back."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)
