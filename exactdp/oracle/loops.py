"""The loops that numpy cannot express, on plain arrays. Numba compiles them for large models.

Importing Numba takes half a second, and the first compilation, which is cached, several more. So
nothing is compiled until the process has done about as much work without it.

State s owns the rows `indptr[s]:indptr[s + 1]`, and a row the entries `cuts[row]:cuts[row + 1]`.
An unsigned index spares Numba its test for a negative one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np

from exactdp.exact.integers import Array, Indices, Mask

F = TypeVar("F", bound=Callable[..., Any])

PRIME = 2**50 - 27
_SMALL = 1000  # entries, below which a model neither counts as work nor gains from compiling
_WORK = 50_000  # entries of the models so far, from which compiling pays
_work_done = 0


def note_work(entries: int) -> None:
    global _work_done
    _work_done += entries * (entries >= _SMALL)


def compiling_pays(entries: int) -> bool:
    return entries >= _SMALL and max(entries, _work_done) >= _WORK


def compiled(loop: F) -> F:
    def run(*arguments: Any) -> Any:
        try:
            return _compiled(loop)(*arguments)
        except SystemError as error:
            # Ctrl-C takes effect while Numba hands over the result, and Numba wraps it.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    return cast(F, run)


@cache
def _compiled(loop: Callable[..., Any]) -> Any:
    from numba import njit

    try:
        return njit(cache=True, nogil=True, error_model="numpy")(loop)
    except RuntimeError:  # there is no folder in which a cache may be written
        return njit(nogil=True, error_model="numpy")(loop)


def strong_components(
    starts: Indices, indices: Indices, live: Mask, order: Indices, offsets: Indices
) -> tuple[Indices, Indices, Indices]:
    """Tarjan's algorithm, on the live entries `starts[s]:starts[s + 1]` of each state.

    It splits the blocks that `offsets` cuts from `order`, of which none leads to a later one. It
    returns each state's component, and those as such blocks, with their states in postorder.
    """
    size = len(order)
    component, postorder = np.full(size, -1, np.intp), np.empty(size, np.intp)
    number, low = np.zeros(size, np.int32), np.empty(size, np.int32)
    path, stack, cursor = np.empty(size, np.uint32), np.empty(size, np.uint32), starts[:-1].copy()
    cuts = np.zeros(size + 1, np.intp)
    numbered = height = count = 0
    for block in range(len(offsets) - 1):
        first, last = offsets[block], offsets[block + 1]
        if last - first == 1:
            s = np.uint32(order[first])
            component[s], postorder[first], cuts[count + 1] = count, s, last
            count += 1
            continue
        for root in order[first:last]:
            depth, path[0] = int(number[root] == 0), root
            while depth:
                s = path[depth - 1]
                if not number[s]:
                    numbered += 1
                    number[s] = low[s] = numbered
                below = depth
                for k in range(np.uint32(cursor[s]), np.uint32(starts[s + 1])):
                    t = np.uint32(indices[k])
                    if live[k] and component[t] < 0:
                        if not number[t]:
                            cursor[s], path[depth], below = k, t, depth + 1
                            break
                        low[s] = min(low[s], low[t])
                if below > depth:
                    depth = below
                    continue
                stack[height] = s
                height += 1
                depth -= 1
                if low[s] == number[s]:
                    top = height
                    while height and number[stack[height - 1]] >= number[s]:
                        height -= 1
                        component[stack[height]] = count
                    for i in range(top - height):
                        postorder[cuts[count] + i] = stack[height + i]
                    cuts[count + 1] = cuts[count] + top - height
                    count += 1
    return component, postorder, cuts[: count + 1]


def attractor(
    owner: Indices, source: Indices, target: Indices, seeds: Indices, missing: Array, via: Indices
) -> Indices:
    """The states in the order in which they are reached, when row `source[k]` leads to `target[k]`.

    A row fires if it is a seed or leads to a state that was reached. State s is reached once
    `missing[s]` of its rows have fired, and `via[s]` is set to the last of them.
    """
    size = len(missing)
    head, link = np.full(size + 1, -1, np.intp), np.empty(len(source) + len(seeds), np.intp)
    for k in range(len(link) - 1, -1, -1):
        t = target[k] if k < len(source) else size
        link[k], head[t] = head[t], k
    order, fired, count = np.empty(size + 1, np.intp), np.zeros(len(owner), np.bool_), 1
    order[0] = size  # it stands for the seeds
    for s in np.flatnonzero(missing == 0):
        order[count] = s
        count += 1
    done = 0
    while done < count:
        k = head[order[done]]
        done += 1
        while k >= 0:
            row = source[k] if k < len(source) else seeds[k - len(source)]
            if not fired[row]:
                fired[row] = True
                missing[owner[row]] -= 1
                if missing[owner[row]] == 0:
                    via[owner[row]], order[count] = row, owner[row]
                    count += 1
            k = link[k]
    return order[1:count]


def gauss_seidel(
    order: Indices,
    offsets: Indices,
    start: int,
    indptr: Indices,
    cuts: Indices,
    indices: Indices,
    data: Array,
    reward: Array,
    v: Array,
    q: Array,
    tolerance: float,
    overhead: int,
) -> int:
    """Maximise V and Q in doubles, one component at a time from `start` on, sinks first.

    Changes up to `tolerance` do not count. It returns at a component that converges more slowly
    than a factorisation would, whose call alone costs as much as `overhead` backups of a state.
    """

    def worth_of_all_exits(states: Indices) -> float:
        """If every way out is worth the same and nothing else pays, so is each state. Else 0."""
        v[states], worth = np.nan, np.nan
        for s in states:
            for row in range(indptr[s], indptr[s + 1]):
                total, leaves = reward[row], 1.0
                for k in range(cuts[row], cuts[row + 1]):
                    if np.isnan(v[indices[k]]):
                        leaves -= data[k]
                    else:
                        total += data[k] * v[indices[k]]
                if np.isnan(worth) and leaves > 2.0**-20:
                    worth = total / leaves
                if abs(total - leaves * worth) > 2.0**-40 * abs(worth):
                    return 0.0
        return 0.0 if np.isnan(worth) else worth

    for block in range(start, len(offsets) - 1):
        first, last = offsets[block], offsets[block + 1]
        if last - first > 1:
            v[order[first:last]] = worth_of_all_exits(order[first:last])
        budget, sweeps, earlier = 250 + overhead // (last - first), 0, np.inf
        # In a large component, values take many sweeps to spread, and only then converge.
        period = min(16 + (last - first >> 11), 40)
        while True:
            change = 0.0
            for i in range(first, last):
                s, best = np.uint32(order[i]), -np.inf
                for row in range(np.uint32(indptr[s]), np.uint32(indptr[s + 1])):
                    total, stays = reward[row], 0.0
                    for k in range(np.uint32(cuts[row]), np.uint32(cuts[row + 1])):
                        if indices[k] == s:
                            stays += data[k]
                        else:
                            total += data[k] * v[np.uint32(indices[k])]
                    q[row] = total / max(1 - stays, 2.0**-53) if stays else total
                    best = max(best, q[row])
                if abs(best - v[s]) > tolerance and last - first > 1:
                    change = max(change, abs(best - v[s]) / max(abs(best), abs(v[s])))
                v[s] = best
            sweeps += 1
            if change < 2.0**-49:
                break
            if sweeps % period == 0:
                if sweeps > budget or change * (change / earlier) ** (budget / period) > 2.0**-49:
                    return block
                earlier = change
    return len(offsets) - 1


def fingerprints(
    order: Indices,
    offsets: Indices,
    indptr: Indices,
    cuts: Indices,
    indices: Indices,
    data: Array,
    reward: Array,
    scale: Array,
    symbol: Array,
) -> tuple[Indices, Indices]:
    """Classes of states that have one value, and a member of each whose equation gives it.

    Values are worked out modulo a prime, sinks first. Where that takes a linear system or a
    comparison, a hash stands in for the unknown: of the state's `symbol` and of what its component
    leads to, or of the rows that it chooses from.
    """

    def product(a: int, b: int) -> int:
        return (a * b - int(float(a) * float(b) / PRIME) * PRIME) % PRIME

    def mixed(x: int) -> int:
        x = (x ^ (x >> 31)) * 0x2545F4914F6CDD1D
        return (x ^ (x >> 29)) * 0x2545F4914F6CDD1D

    size, count, divisor, inverse = len(order), 0, 1, 1
    value, kind = np.full(size, -1, np.int64), np.full(size, -1, np.intp)
    members, mask = np.empty(size, np.intp), (1 << int(np.log2(size) + 2)) - 1
    table = np.full(mask + 1, -1, np.int32)
    for block in range(len(offsets) - 1):
        first, last = offsets[block], offsets[block + 1]
        if last - first == 1:
            s, choices = np.uint32(order[first]), 0
            for row in range(np.uint32(indptr[s]), np.uint32(indptr[s + 1])):
                total, diagonal = reward[row] % PRIME, scale[row]
                for k in range(np.uint32(cuts[row]), np.uint32(cuts[row + 1])):
                    if indices[k] == s:
                        diagonal -= data[k]
                    elif data[k]:
                        onward = value[np.uint32(indices[k])]
                        total += onward if data[k] == 1 else product(data[k] % PRIME, onward)
                        total -= PRIME * (total >= PRIME)
                if diagonal != 1 and diagonal != divisor:  # Euclid's algorithm
                    divisor, a, b, inverse, other = diagonal, diagonal % PRIME, PRIME, 1, 0
                    while b:
                        a, b, inverse, other = b, a % b, other, inverse - a // b * other
                total = total if diagonal == 1 else product(total, inverse % PRIME)
                choices = mixed(choices + total + 1)
                value[s] = total if value[s] in (-1, total) else -2
            if value[s] < 0:
                value[s] = choices % PRIME
        else:
            exits = 0
            for s in order[first:last]:
                for k in range(cuts[indptr[s]], cuts[indptr[s + 1]]):
                    exits += mixed(value[indices[k]] + 1) if data[k] else 0
            for s in order[first:last]:
                value[s] = mixed(mixed(symbol[s]) + exits) % PRIME
        # A member that only moves within its class has the equation V = V, so it comes last.
        for is_last_resort in range(int(last - first == 1), 2):
            for i in range(first, last):
                s, staying = order[i], 0
                if not is_last_resort:
                    for k in range(cuts[indptr[s]], cuts[indptr[s] + 1]):
                        staying += data[k] * (value[indices[k]] == value[s])
                if kind[s] < 0 and (is_last_resort or staying != scale[indptr[s]]):
                    slot = (mixed(value[s]) >> 20) & mask
                    while table[slot] >= 0 and value[members[table[slot]]] != value[s]:
                        slot = (slot + 1) & mask
                    if table[slot] < 0:
                        table[slot], members[count] = count, s
                        count += 1
                    kind[s] = table[slot]
    return kind, members[:count]


def row_hashes(cuts: Indices, indices: Indices, data: Array, index: Indices) -> Array:
    """64 bits for each row, from its data on `index[indices]`."""
    hashes = np.empty(len(cuts) - 1, np.int64)
    for row in range(len(hashes)):
        x = 1  # from 0, a first entry of two zeros would leave no trace
        for k in range(np.uint32(cuts[row]), np.uint32(cuts[row + 1])):
            x = ((x ^ (x >> 31)) + data[k]) * 0x2545F4914F6CDD1D
            x = ((x ^ (x >> 29)) + index[np.uint32(indices[k])]) * 0x2545F4914F6CDD1D
        hashes[row] = x
    return hashes


def first_equal(hashes: Array, key: Array) -> Indices:
    """For each position, the first with the same hash and key."""
    first, mask = np.empty(len(key), np.intp), (1 << int(np.log2(len(key)) + 2)) - 1
    table = np.full(mask + 1, -1, np.int32)
    for i in range(len(key)):
        slot = ((hashes[i] + key[i] * 0x5851F42D4C957F2D) * 0x2545F4914F6CDD1D >> 32) & mask
        while table[slot] >= 0 and (hashes[table[slot]], key[table[slot]]) != (hashes[i], key[i]):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
    return first
