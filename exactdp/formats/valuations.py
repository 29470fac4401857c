"""State valuations as UMB packs them into bits, and their text: `x=2,sent=false`."""

import struct
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactdp.exact.integers import Array, Indices, objects
from exactdp.exact.numbers import as_text
from exactdp.formats.fields import distinct_segments

_DEFAULT_BITS = {"bool": 1, "int": 64, "uint": 64, "double": 64, "string": 64, "rational": 128}


class _Variable(NamedTuple):
    start: int
    stop: int
    entry: dict[str, Any]


def state_names(
    records: Array,
    entries: Sequence[dict[str, Any]],
    strings: Sequence[str],
    hidden: tuple[str, ...],
) -> Sequence[Any]:
    """A distinct label for each row of bytes: its variables if they tell the states apart."""
    variables = [each for each in _variables(entries) if not each.entry["name"].endswith(hidden)]
    if not variables:
        return range(len(records))
    names = _texts(records, 0, variables, strings).tolist()
    is_distinct = len(set(names)) == len(names)
    return names if is_distinct else [f"{name},#{s}" for s, name in enumerate(names)]


def _texts(
    records: Array, offset: int, variables: Sequence[_Variable], strings: Sequence[str]
) -> Array:
    """For records that start at byte `offset`. Each half has few values, and is worded once."""
    if len(variables) == 1:
        if 8 * (offset + records.shape[1]) < variables[0].stop:
            raise IndexError("a variable lies past the end of its record")
        numbers = (int.from_bytes(record.tobytes(), "little") << 8 * offset for record in records)
        return objects(_text(bits, variables[0], strings) for bits in numbers)
    halves = []
    for half, end in (
        (variables[: len(variables) // 2], ","),
        (variables[len(variables) // 2 :], ""),
    ):
        first, last = half[0].start // 8, -(-half[-1].stop // 8)
        used = sum((1 << stop) - (1 << start) for start, stop, _ in half) >> 8 * first
        mask = np.frombuffer(used.to_bytes(last - first, "little"), np.uint8)
        items, index = distinct_records(records[:, np.arange(first, last) - offset] & mask)
        distinct = np.ndarray((len(items), last - first), np.uint8, b"".join(items))
        halves.append((_texts(distinct, first, half, strings) + end)[index])
    texts: Array = halves[0] + halves[1]
    return texts


def distinct_records(records: Array) -> tuple[list[bytes], Indices]:
    """Each row of bytes once, and the index into those."""
    return distinct_segments(records, np.arange(len(records) + 1) * records.shape[1])


def _variables(entries: Sequence[dict[str, Any]]) -> Iterator[_Variable]:
    stop = 0
    for entry in entries:
        if "padding" in entry:
            stop += entry["padding"]
            continue
        size = entry["type"].get("size", _DEFAULT_BITS[entry["type"]["type"]])
        start, stop = stop, stop + size + bool(entry.get("is-optional"))
        yield _Variable(start, stop, entry)


def _text(record: int, variable: _Variable, strings: Sequence[str]) -> str:
    start, stop, entry = variable
    if entry.get("is-optional"):
        if not record >> start & 1:
            return f"{entry['name']}=none"
        start += 1
    size = stop - start
    bits = record >> start & (1 << size) - 1
    match entry["type"]["type"]:
        case "bool":
            text = "true" if bits else "false"
        case "string":
            text = strings[bits]
        case "double":
            text = repr(struct.unpack("<d", bits.to_bytes(8, "little"))[0])
        case "rational":
            below, above = divmod(bits, 1 << size // 2)
            text = as_text(Fraction(_signed(above, size // 2), below))
        case kind:
            text = str((_signed(bits, size) if kind == "int" else bits) + entry.get("offset", 0))
    return f"{entry['name']}={text}"


def _signed(bits: int, size: int) -> int:
    return bits - (bits >> size - 1 << size)
