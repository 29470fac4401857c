"""Arrays of integers that never overflow: int64 where that is sure to fit, objects elsewhere.

An array is cut into segments by `indptr`: segment i is `array[indptr[i]:indptr[i + 1]]`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

_SAFE_BITS = 62


def objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, dtype=object)


def boxed(number: int) -> Array:
    """An array of one. numpy would turn a bare integer of GMP into one of Python's, slowly."""
    return objects([number])


def bits(array: Array) -> int:
    """The bit length of the largest magnitude."""
    return max(int(array.max(initial=0)), -int(array.min(initial=0))).bit_length()


def compact(numbers: Sequence[int] | Array) -> Array:
    """The integers as int64 if all are small, else as objects."""
    try:
        array = np.asarray(numbers, dtype=np.int64)
    except OverflowError:
        return np.asarray(numbers, dtype=object)
    return array if bits(array) <= _SAFE_BITS else array.astype(object)


def times(left: Array, right: Array | int) -> Array:
    """The exact elementwise product."""
    factor = right if isinstance(right, np.ndarray) else compact([right])
    if object in (left.dtype, factor.dtype) or not _products_fit(left, factor):
        left = left.astype(object, copy=False)
    product: Array = left * factor
    return product


def _products_fit(left: Array, right: Array) -> bool:
    sizes = bits(left), bits(right)
    if sum(sizes) <= _SAFE_BITS or max(sizes) > _SAFE_BITS:
        return sum(sizes) <= _SAFE_BITS
    # The largest of one side may well meet only small ones of the other.
    most = np.int64(2**_SAFE_BITS - 1) // np.maximum(abs(right.astype(np.int64)), 1)
    return bool((abs(left.astype(np.int64)) <= most).all())


def plus(left: Array, right: Array | int) -> Array:
    """The exact elementwise sum."""
    total: Array = compact(left) + compact(right if isinstance(right, np.ndarray) else [right])
    return compact(total)


def shifted(array: Array, places: Array | int) -> Array:
    """array · 2^places, rounded down. Each of `places` may have either sign."""
    up, down = np.maximum(places, 0), np.maximum(np.negative(places), 0)
    if array.dtype != object and (abs(array) >> (_SAFE_BITS - up).clip(0)).any():
        array = array.astype(object)
    array = array << up if up.any() else array
    return compact(array >> down if down.any() else array)


def selection(kept: Mask) -> Mask | slice:
    """An index for these positions, which copies nothing if they are all."""
    return slice(None) if kept.all() else kept


def offsets(lengths: Sequence[int] | Array) -> Indices:
    """The `indptr` of segments with these lengths."""
    indptr = np.zeros(len(lengths) + 1, dtype=np.intp)
    np.add.accumulate(lengths, out=indptr[1:], dtype=np.intp)
    return indptr


def lengths(indptr: Indices) -> Indices:
    return indptr[1:] - indptr[:-1]


def spread(per_segment: Array, indptr: Indices) -> Array:
    """Each segment's item, repeated at every position of that segment."""
    return per_segment.repeat(lengths(indptr))


def owners(indptr: Indices) -> Indices:
    """The segment of each position."""
    return np.bincount(indptr[1:-1], minlength=indptr[-1] + 1)[:-1].cumsum()


def owner(indptr: Indices, position: int) -> int:
    """The segment of one position."""
    return int(indptr.searchsorted(position, side="right")) - 1


def first_largest(array: Array, indptr: Indices) -> Indices:
    """The position of each segment's first largest item. No segment may be empty."""
    return first_marked(array == spread(np.maximum.reduceat(array, indptr[:-1]), indptr), indptr)


def first_marked(marked: Mask, indptr: Indices) -> Indices:
    """The first marked position of each segment. Every segment must have one."""
    positions = marked.nonzero()[0]
    if len(positions) == len(indptr) - 1:
        return positions
    return positions[offsets(marked)[indptr[:-1]]]


def gather(indptr: Indices, segments: Indices) -> tuple[Indices, Indices]:
    """The positions in the given segments, and the `indptr` that cuts them up."""
    starts = indptr[segments]
    sizes = indptr[segments + 1] - starts
    cuts = offsets(sizes)
    return (starts - cuts[:-1]).repeat(sizes) + np.arange(cuts[-1]), cuts


def even_cuts(indptr: Indices, size: int = 1 << 15) -> Indices:
    """Cuts the segments into runs of about `size` positions."""
    return np.unique(
        np.append(indptr.searchsorted(np.arange(0, indptr[-1], size)), len(indptr) - 1)
    )


def within(indptr: Indices, segments: slice) -> Indices:
    """The `indptr` of a run of segments, taken on its own."""
    shifted: Indices = indptr[segments.start : segments.stop + 1] - indptr[segments.start]
    return shifted


def sums(array: Array, indptr: Indices) -> Array:
    """The exact sum of each segment. No segment may be empty."""
    if array.dtype != object and bits(array) + bits(lengths(indptr)) > _SAFE_BITS:
        # The high halves bound each sum, and cannot themselves overflow.
        bound = np.add.reduceat(abs(array >> 32) + 1, indptr[:-1])
        array = array.astype(object) if bits(bound) + 32 > _SAFE_BITS else array
    if array.dtype == np.int64 and 1000 < len(array) < 8 * len(indptr):
        return lengths(offsets(array)[indptr])  # faster on short segments; a wrap-around cancels
    total: Array = np.add.reduceat(array, indptr[:-1])
    return total


def over_common_denominators(
    numerators: Array, denominators: Array, indptr: Indices
) -> tuple[Array, Array]:
    """The same fractions, with one denominator to a segment. No segment may be empty."""
    common = np.lcm.reduceat(denominators, indptr[:-1])
    # An lcm may wrap around in int64. It is good only if it is still a common multiple.
    if common.dtype != object and (
        (common <= 0).any() or (spread(common, indptr) % denominators).any()
    ):
        common = np.lcm.reduceat(denominators.astype(object), indptr[:-1])
    common = compact(common)
    return times(numerators, spread(common, indptr) // denominators), common


def distinct(items: Iterable[Any]) -> tuple[list[Any], Indices]:
    """Each item once, in order of appearance; and the index that restores all."""
    place: dict[Any, int] = defaultdict(count().__next__)
    index = np.fromiter(map(place.__getitem__, items), dtype=np.intp)
    return list(place), index


def distinct_pairs(left: Array, right: Array) -> tuple[Array, Array, Indices | slice]:
    """Shorter arrays, and the index that restores both. It pays only for objects."""
    if object not in (left.dtype, right.dtype):
        return left, right, slice(None)
    pairs, index = distinct(zip(left.tolist(), right.tolist(), strict=True))
    return compact([a for a, _ in pairs]), compact([b for _, b in pairs]), index


def lowest_terms(numerators: Array, denominators: Array) -> tuple[Array, Array]:
    divisor = np.gcd(numerators, denominators)
    return compact(numerators // divisor), compact(denominators // divisor)
