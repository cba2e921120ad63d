"""Some rows at a time, held as columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ..providers.log import BAD_ROW

_HEX_DIGITS = 32


@dataclass
class RowBatch:
    """Some rows: their keys, named columns, and the queryset's own objects if they were read.

    A row's place is its index in each of these.
    """

    keys: Sequence[Any]
    columns: Mapping[str, Sequence[Any]]
    objects: Sequence[Any] = ()
    # In a stream, the keys are only the rows' positions.
    is_stream: bool = False
    # The bad rows, by place.
    errors: dict[int, Exception] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    def only(self, places: Sequence[int]) -> RowBatch:
        """The rows at these places, with no errors yet."""
        columns = {name: pick(values, places) for name, values in self.columns.items()}
        objects = self.objects and pick(self.objects, places)
        return RowBatch(pick(self.keys, places), columns, objects, self.is_stream)

    def name_of(self, place: int) -> object:
        """What a report calls the row."""
        if self.is_stream:
            return getattr(self.objects[place], "pk", f"number {self.keys[place] + 1}")
        return self.keys[place]

    def map(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """A result for each row. A row for which the function fails is bad, and gets None."""
        results: list[Any] = []
        remaining = map(function, *columns)
        while True:
            try:
                results.extend(remaining)
                return results
            except BAD_ROW as error:
                self.errors.setdefault(len(results), error)
                results.append(None)


def pick(values: Sequence[Any], places: Sequence[int]) -> Sequence[Any]:
    """The values at these places, which are distinct and in order."""
    return values if len(places) == len(values) else [values[place] for place in places]


class Uuids(Sequence[Any]):
    """A column of UUIDs, kept as the text that a route wants, since the objects are slow."""

    def __init__(self, stored: Sequence[Any]) -> None:
        self.texts = [
            f"{x[:8]}-{x[8:12]}-{x[12:16]}-{x[16:20]}-{x[20:]}".lower()
            if x and len(x) == _HEX_DIGITS
            else x
            for x in stored
        ]

    def __len__(self) -> int:
        return len(self.texts)

    def __contains__(self, value: object) -> bool:
        return (value and str(value)) in self.texts

    def __iter__(self) -> Iterator[Any]:
        return (text and UUID(text) for text in self.texts)

    def __getitem__(self, place: Any) -> Any:
        found = self.texts[place]
        return Uuids(found) if isinstance(place, slice) else found and UUID(found)
