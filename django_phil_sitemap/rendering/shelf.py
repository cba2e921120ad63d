"""Where a request keeps the pieces it has rendered, until it knows which it wants."""

import io
from tempfile import TemporaryFile
from typing import IO

_IN_MEMORY = 16 * 2**20


class Slot(io.BytesIO):
    place: tuple[int, int] | None = None  # On disk, once it has been moved there.


class Shelf:
    """The last body stays in memory. Earlier ones go to disk, once they are large."""

    def __init__(self) -> None:
        self._held: list[Slot] = []
        self._file: IO[bytes] | None = None
        self._size = 0

    def new_body(self) -> Slot:
        self._size += self._held[-1].tell() if self._held else 0
        if self._size > _IN_MEMORY:
            self._spill()
        self._held.append(slot := Slot())
        return slot

    def read(self, slot: Slot) -> bytes:
        if self._file is None or slot.place is None:
            return slot.getvalue()
        self._file.seek(slot.place[0])
        return self._file.read(slot.place[1])

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        self._file = self._file or TemporaryFile()  # noqa: SIM115
        for slot in self._held:
            slot.place = self._file.seek(0, io.SEEK_END), self._file.write(slot.getvalue())
            slot.close()
        self._held, self._size = [], 0
