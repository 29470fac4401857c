"""Exact backward induction on a large model, with integers as limbs in compiled loops."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices
from exactdp.exact.vector import Rationals
from exactdp.model.rows import SMALL, Rows
from exactdp.oracle import loops
from exactdp.oracle.horizon import forecast, operator_of
from exactdp.oracle.size_limit import SizeLimit

BITS = 24  # of a limb, as the kernel reads it
_SCALE_BITS = 62 - BITS  # so that a row's sum of products fits in int64
_REWARD_BITS = 300  # beyond, the kernel too is faster on whole integers
_MOST_LIMBS = 300  # of a value, beyond which GMP is the faster
_MOST_KEPT = 2**26  # limbs of the √H stages that are kept; beyond, equal values should share theirs


def limb_stages(
    rows: Rows, values: Rationals, time: int, size_limit: SizeLimit
) -> Iterator[tuple[Array, int, Indices]]:
    """The first of `exact_stages`, while limbs are faster: numerators, denominator and policy."""
    matrix = rows.matrix
    work = len(matrix.indices) * (max(1, time // 20) if rows.size > SMALL else 1)
    loops.note_work(work)
    if not loops.compiling_pays(work):
        return
    T = operator_of(rows, size_limit)
    widest = max(integers.bits(T.rows.reward), T.reward_scale.bit_length())
    if T.scale.bit_length() > _SCALE_BITS or widest > _REWARD_BITS:
        return
    items, index = T.held(values).distinct()
    initial = denominator = int(items.denominator)
    if max(integers.bits(items.numerators), initial.bit_length()) > BITS * _MOST_LIMBS:
        return
    model = rows.indptr, matrix.indptr, matrix.indices, T.rows.matrix.data.astype(np.int64)
    reward, v = in_limbs(T.rows.reward), in_limbs(items.numerators)[index]
    backup, cancel = loops.compiled(_backup), loops.compiled(_cancel)
    for done in range(1, time + 1):
        [unit] = in_limbs(integers.objects([denominator // T.reward_scale]))
        v, policy = backup(*model, reward, unit, rows.direction, v)
        limbs, shared = cancel(v, T.scale)
        v, denominator = limbs.T.copy(), denominator * (T.scale // shared)
        is_long = max(len(limbs), len(unit)) > _MOST_LIMBS or limbs.size * isqrt(time) > _MOST_KEPT
        if is_long or forecast(initial, denominator, done, time) * rows.size > size_limit.bits:
            return
        yield limbs, denominator, policy


def in_limbs(numbers: Array) -> Array:
    """A row of limbs for each integer, lowest first. The last one has the sign."""
    limbs = numbers[:, np.newaxis] >> np.arange(0, integers.bits(numbers) + 1, BITS)
    limbs[:, :-1] &= (1 << BITS) - 1
    return np.ascontiguousarray(limbs, dtype=np.int32)


def _backup(
    indptr: Indices,
    cuts: Indices,
    indices: Indices,
    data: Array,
    reward: Array,
    unit: Array,
    direction: int,
    v: Array,
) -> tuple[Array, Indices]:
    """The best of `reward · unit + data @ v` in each state, and the first row that has it.

    Each integer but those of `data` is a row of limbs, lowest first. The last one has the sign.
    """
    size, length = v.shape
    count = max(length + 2, reward.shape[1] + len(unit) + 1)
    best, policy = np.zeros((size, count), np.int32), indptr[:-1].copy()
    q, is_zero = np.zeros(count, np.int64), np.ones(size, np.bool_)
    for s in range(size):
        for j in range(length):
            is_zero[s] &= v[s, j] == 0
    for s in range(size):
        may_be_zero = True
        for row in range(indptr[s], indptr[s + 1]):
            has_terms = False
            for i in range(reward.shape[1]):
                if reward[row, i]:
                    has_terms, weight, part = True, reward[row, i], q[i:]
                    for j in range(len(unit)):
                        part[j] += weight * unit[j]
            for k in range(cuts[row], cuts[row + 1]):
                t, weight = indices[k], data[k]
                if weight and not is_zero[t]:
                    has_terms = True
                    for j in range(length):
                        q[j] += weight * v[t, j]
            if may_be_zero and not has_terms:
                continue
            carry = 0
            for j in range(count - 1):
                carry += q[j]
                q[j], carry = carry & (1 << BITS) - 1, carry >> BITS
            q[count - 1] += carry
            j = count - 1
            while j and q[j] == best[s, j]:
                j -= 1
            if row == indptr[s] or direction * (q[j] - best[s, j]) > 0:
                policy[s], may_be_zero = row, False
                for j in range(count):
                    best[s, j] = q[j]
            for j in range(count):
                q[j] = 0
    return best, policy


def _cancel(v: Array, shared: int) -> tuple[Array, int]:
    """Integers in limbs, divided by what they share with `shared`; and that divisor.

    They come in as few limbs as they need, with one row for each place.
    """
    size, length = v.shape
    for s in range(size):
        rest = 0
        for j in range(length - 1, -1, -1):
            if rest or v[s, j]:
                rest = ((rest << BITS) + v[s, j]) % shared
        if rest:
            shared = np.gcd(shared, rest)
        if shared == 1:
            break
    limbs, rest_of = np.empty((length, size), np.int32), np.zeros(size, np.int64)
    for j in range(length - 1, -1, -1):
        for s in range(size):
            limbs[j, s] = v[s, j]
            if shared > 1 and (rest_of[s] or v[s, j]):
                limbs[j, s], rest_of[s] = divmod((rest_of[s] << BITS) + v[s, j], shared)
    while length > 1 and limbs[length - 1].min() >= -1 and limbs[length - 1].max() <= 0:
        length -= 1
        for s in range(size):
            limbs[length - 1, s] += limbs[length, s] << BITS
    return limbs[:length], shared
