"""The values of a pickle file: arrays of pickled batches, serialised as Java does."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from firesteel import _partitions, _pickling

# The stream's header and the description of `byte[][]`; then that of `byte[]`, or its handle.
_ARRAYS = bytes.fromhex("aced0005 7572 0003 5b5b42 4bfd19156767db37 0200007870")
_FIRST_ARRAY = bytes.fromhex("7572 0002 5b42 acf317f8060854e0 0200007870")
_LATER_ARRAY = bytes.fromhex("7571 007e0002")


def pack(records: Iterable[Any], batch_size: int) -> Iterator[tuple[None, bytes]]:
    for batch in _partitions.batched(records, batch_size):
        data = _pickling.dumps(batch)
        yield None, _ARRAYS + (1).to_bytes(4) + _FIRST_ARRAY + len(data).to_bytes(4) + data


def unpack(pair: tuple[Any, Any]) -> list[Any]:
    value, at = pair[1], 0

    def length_after(expected: bytes) -> int:
        nonlocal at
        if not isinstance(value, bytearray) or not value.startswith(expected, at):
            raise ValueError("saveAsPickleFile did not write this file; try sequenceFile")
        at += len(expected) + 4
        return int.from_bytes(value[at - 4 : at])

    records = []
    for index in range(length_after(_ARRAYS)):
        length = length_after(_LATER_ARRAY if index else _FIRST_ARRAY)
        records += pickle.loads(value[at : at + length])
        at += length
    return records
