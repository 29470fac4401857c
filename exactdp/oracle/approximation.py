"""Optimal values and policies as far as doubles can tell.

Where every row has the same discount, V* is sought as h + gain / (1 − γ). The part that all states
share is slow to converge and may be vast, and this way it is neither iterated nor rounded. As γ
nears 1, `gain` becomes the average reward and h a bias.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf, isqrt
from typing import Any, NamedTuple

import numpy as np

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.oracle import graph, loops
from exactdp.oracle.doubles import Doubles
from exactdp.oracle.krylov import Krylov
from exactdp.oracle.sparse import sweeps_to_factorise

_NOISE = 2.0**-50  # relative to the values, no residual gets much smaller than this
_MARGIN = 2.0**-47  # a smaller relative advantage is taken for a tie
_SWEEPS = 32  # the most between two improvements of the policy
_KRYLOV_STEPS = 100
_LONG_RUN = 16  # rounds of policy iteration


class Approximation(NamedTuple):
    """V ≈ h + gain / (1 − γ)."""

    h: Array
    gain: float


class _Round(NamedTuple):
    values: Approximation
    residual: float
    policy: Indices
    contenders: Indices  # the rows that may yet be optimal
    shortfall: Array  # of each of those
    idle: int  # sweeps since the last progress


def approximate(
    rows: Doubles, tolerance: float, one_discount: bool, ceiling: float = inf, adequate: float = inf
) -> Approximation:
    """Values with |T* V − V| ≤ tolerance, if doubles allow. It maximises rewards of about 1.

    It tries sweeps, then Krylov's method, then factors. It gives up once h passes `ceiling`, and is
    content with the values of a policy if all are above `adequate`.
    """
    for last in _sweeps_then_krylov(rows, tolerance, one_discount):
        if last.residual <= _attainable(tolerance, *last.values) or last.values.h.max() > ceiling:
            return last.values
    # Near ties can keep the policy changing for long. The next residual shows them far better.
    enough = max(tolerance, 2.0**-30)
    for v, evaluated, better in _policy_iteration(rows, last.policy):
        is_done = (better == evaluated).all() or v.max() > ceiling or v.min() > adequate
        if is_done or abs(bellman.backup(rows, v) - v).max() <= enough:
            break
    shared = float(np.clip(0, v.min(), v.max())) if one_discount else 0.0
    return Approximation(v - shared, shared * (1 - rows.discounts[0]))


def _attainable(tolerance: float, h: Array, gain: float) -> float:
    return max(tolerance, _NOISE * float(abs(h + gain).max()))


def _is_large(rows: Doubles) -> bool:
    return not rows.is_dense and loops.compiling_pays(rows.matrix.nnz)


def _sweeps_then_krylov(rows: Doubles, tolerance: float, one_discount: bool) -> Iterator[_Round]:
    may_compile = _is_large(rows)
    patience = isqrt(len(rows.indptr))  # about as many sweeps as the factors of a flat grid take
    for last in _modified_policy_iteration(rows, tolerance, one_discount, patience):
        yield last
        if may_compile and last.idle > min(2 * _SWEEPS, patience):
            may_compile = False
            if (factors := sweeps_to_factorise(rows.matrix[last.policy])) > _KRYLOV_STEPS:
                yield from _lambda_policy_iteration(rows, tolerance, one_discount, last, factors)
                return


def _lambda_policy_iteration(
    rows: Doubles, tolerance: float, one_discount: bool, last: _Round, factors: int
) -> Iterator[_Round]:
    """λ-policy iteration (Bertsekas and Ioffe, 1996). It ends where `factors` cost less.

    A poor policy may all but never end or mix, and its equations are then all but singular. So it
    is evaluated over about 1 / shift steps only, and that horizon grows as the policies improve.
    """
    (h, gain), matrix, record = last.values, rows.matrix, last.residual
    has_choices = len(rows.reward) > len(h)
    shift, steps, error = 2.0**-7 if has_choices else 2.0**-40, _KRYLOV_STEPS, inf
    for _ in range(100):
        goal = _attainable(tolerance, h, gain)
        if has_choices and error > 16 * goal:  # nearer, they would only pile up the slack
            _sweep_in_place(rows, h, gain)
        policy = bellman.greedy(rows, q := bellman.q_values(rows, h))
        residual = q[policy] - h - gain
        gain += _centre(residual, one_discount)
        error = abs(residual).max()
        yield last._replace(values=Approximation(h, gain), residual=error, policy=policy)
        record, process = min(record, error), -matrix[policy]
        # To aim low keeps T h ≥ h, so that no error makes it look good to stay in a loop.
        slack = max(has_choices * record / 4000, goal / 16)
        step = Krylov(process, 1 + shift).solve(residual - slack, slack, steps, one_discount)
        if step is None:
            if factors < 32 * steps:
                return
            shift, steps = 16 * shift, 2 * steps
            continue
        if one_discount:
            step -= step.mean()
            gain += float(np.median(residual - step - process @ step))
        h, shift = h + step, shift / 16


def _sweep_in_place(rows: Doubles, h: Array, gain: float) -> None:
    graph = rows.indptr, rows.matrix.indptr, rows.matrix.indices
    indptr, cuts, indices = (x.astype(np.uint32) for x in graph)
    sign = 1.0 if rows.maximise else -1.0
    loops.compiled(_gauss_seidel)(
        indptr, cuts, indices, rows.matrix.data, rows.reward, sign, h, gain
    )


def _gauss_seidel(
    indptr: Array,
    cuts: Array,
    indices: Array,
    data: Array,
    reward: Array,
    sign: float,
    h: Array,
    gain: float,
) -> None:
    """A few sweeps of h ← T* h − gain, in place, which carry an improvement across many states."""
    for sweep in range(8):
        for step in range(len(h)):
            s, best = np.uint32(len(h) - 1 - step if sweep % 2 else step), -np.inf
            for row in range(indptr[s], indptr[s + 1]):
                total = reward[row]
                for k in range(cuts[row], cuts[row + 1]):
                    total += data[k] * h[indices[k]]
                best = max(best, sign * total)
            h[s] = sign * best - gain


def first_policy(rows: Doubles) -> tuple[Indices, Mask | None]:
    """A policy from sweeps, while they gain fast; and its rivals, unless it is surely optimal."""
    reward = rows.reward / (abs(rows.reward).max() or 1) * (1 if rows.maximise else -1)
    one_discount = bool(np.ptp(rows.discounts) <= _MARGIN)
    rivals = np.zeros(len(reward), dtype=bool)
    for last in _modified_policy_iteration(
        replace(rows, reward=reward, maximise=True), 0, one_discount, 4 * _SWEEPS, _is_large(rows)
    ):
        if len(last.contenders) == len(last.policy):
            return last.policy, None
        if last.residual <= _MARGIN:
            break
    # The bound is far too wide as a rule, and a rival that is missed only costs another round.
    rivals[last.contenders[last.shortfall <= 8 * last.residual + _MARGIN]] = True
    return last.policy, rivals


def _modified_policy_iteration(
    rows: Doubles, tolerance: float, one_discount: bool, patience: int, in_place: bool = False
) -> Iterator[_Round]:
    """It ends after `patience` sweeps without progress. `in_place` adds Gauss-Seidel sweeps."""
    size, origin = len(rows.indptr) - 1, np.arange(len(rows.reward))
    h, gain, q = np.zeros(size), 0.0, rows.reward
    record, idle = inf, 0
    while True:
        best = bellman.best(rows, q)
        residual = best - h - gain
        gain += _centre(residual, one_discount)
        error, shortfall = abs(residual).max(), integers.spread(best, rows.indptr) - q
        policy = bellman.first_marked(rows, ~(shortfall > 0))
        # MacQueen's test: V* − h spans at most 2 · error / (1 − γ), so other rows cannot catch up.
        contends = shortfall <= 2 * (error + _NOISE * abs(best).max()) / (1 - rows.discounts.max())
        contenders = origin[contends]
        if error < record / 8:
            record, idle = error, 0
        values = Approximation(h, gain)
        yield _Round(values, error, origin[policy], contenders, shortfall[contends], idle)
        if rows.is_dense or idle > patience:
            return
        # To evaluate a policy well pays only once few of its actions are in doubt.
        doubtful = len(contenders) / size - 1
        enough = max(tolerance / 2, error * np.clip(doubtful / 4, 2.0**-20, 1 / 6))
        step, sweeps = _sweep(rows.matrix[policy], residual, enough, one_discount)
        h, gain, idle = h + step.h, gain + step.gain, idle + sweeps + 4
        if in_place and doubtful > 0.5 and sweeps < _SWEEPS:  # then the policy is what lags
            _sweep_in_place(rows, h, gain)
        if size <= len(contenders) < len(q) / 2:
            rows, origin = _restricted(rows, contends), contenders
        q = bellman.q_values(rows, h)


def _centre(residual: Array, one_discount: bool) -> float:
    """Take from the residual what all states share, and return that."""
    if not one_discount:
        return 0.0
    shared = (residual.max() + residual.min()) / 2
    residual -= shared
    return float(shared)


def _sweep(
    process: Any, residual: Array, enough: float, one_discount: bool
) -> tuple[Approximation, int]:
    """Σ_k (γ P)^k residual, up to a term that is small enough; and the number of terms.

    Single precision is faster, and the next residual shows what it got wrong.
    """
    process.data, residual = process.data.astype(np.float32), residual.astype(np.float32)
    h, gain, sweeps = residual.copy(), 0.0, 0
    while sweeps < _SWEEPS and max(residual.max(), -residual.min()) > enough:
        h += (residual := process @ residual)
        residual = process @ residual
        gain += _centre(residual, one_discount)
        h += residual
        sweeps += 2
    return Approximation(h, gain), sweeps


def _restricted(rows: Doubles, kept: Mask) -> Doubles:
    at = kept.nonzero()[0]
    return Doubles(
        at.searchsorted(rows.indptr), rows.matrix[at], rows.reward[at], True, rows.discounts[at]
    )


def iterate_policies(rows: Doubles, policy: Indices, ignored: Mask | None) -> Indices:
    """Policy iteration, until only `ignored` states change their action."""
    for _, evaluated, better in _policy_iteration(rows, policy):
        changed = better != evaluated
        if not (changed if ignored is None else changed[~ignored]).any():
            break
    return better


def _policy_iteration(rows: Doubles, policy: Indices) -> Iterator[tuple[Array, Indices, Indices]]:
    """In each round of policy iteration: the values, their policy, and a greedy one.

    Sweeps in between carry a distant reward many states for the price of one evaluation.
    """
    for round_ in range(100 + len(policy) // 8):
        v = rows.evaluate(policy)
        better = _improve(rows, bellman.q_values(rows, v), policy)
        yield v, policy, better
        if round_ == _LONG_RUN and not rows.is_dense:
            policy, v = _switched(rows, policy, v, _heading_for_the_best(rows, v))
        else:
            policy = better
        if not rows.is_dense or round_ > 2:
            if _is_large(rows):
                _sweep_in_place(rows, v := v.copy(), 0.0)
            else:
                for _ in range(20):  # which cost about as much as factorising an easy matrix
                    v = bellman.backup(rows.padded, v)
            policy = _improve(rows, bellman.q_values(rows, v), policy)


def _heading_for_the_best(rows: Doubles, v: Array) -> Indices:
    """Improvements turn a long corridor round a few states at a time. This does so at once."""
    size, matrix = len(v), rows.matrix
    source, live = integers.owners(matrix.indptr[rows.indptr]), matrix.data > 0
    best = v.max() if rows.maximise else v.min()
    distance = graph.distances(source[live], matrix.indices[live], v == best, size)
    return bellman.greedy(replace(rows, maximise=True), matrix @ (size - distance))


def _switched(rows: Doubles, policy: Indices, v: Array, rival: Indices) -> tuple[Indices, Array]:
    """In each state the better of two policies and of their values, which the mix attains."""
    w = rows.evaluate(rival)
    wins = w > v if rows.maximise else w < v
    return np.where(wins, rival, policy), np.where(wins, w, v)


def _improve(rows: Doubles, q: Array, policy: Indices) -> Indices:
    """The greedy policy. The current action gets a head start in `q`, so that ties stay put."""
    current = q[policy]
    margin = (abs(current) + abs(rows.reward[policy])) * (_MARGIN if rows.maximise else -_MARGIN)
    q[policy] = current + margin
    return bellman.greedy(rows, q, prefer=policy)
