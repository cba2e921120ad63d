"""Where a request keeps the pieces it has rendered, until it knows which it wants."""

import io
from tempfile import SpooledTemporaryFile


class Shelf:
    """Bodies are written one after another. Past the size of a usual file, they go to disk."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=16 * 2**20)  # noqa: SIM115

    def new_body(self) -> "Slot":
        return Slot(self._file)

    def close(self) -> None:
        self._file.close()


class Slot:
    def __init__(self, file: "SpooledTemporaryFile[bytes]") -> None:
        self._file = file
        self._start = file.seek(0, io.SEEK_END)
        self._size = 0

    def write(self, data: bytes) -> None:
        self._size += self._file.write(data)

    def read(self) -> bytes:
        self._file.seek(self._start)
        return self._file.read(self._size)


class Nowhere:
    """A body for when only the measures are wanted."""

    def write(self, data: bytes) -> None:
        pass
