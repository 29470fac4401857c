"""Topological value iteration in doubles, for a large model with many components."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.model.rows import Rows
from exactdp.oracle import graph, loops
from exactdp.oracle.approximation import approximate, iterate_policies
from exactdp.oracle.doubles import Doubles, rewards_of, weights_of

_TIE = 2.0**-42  # rows that doubles find as near as this may be tied, or the wrong way round
_BEYOND_THE_CACHE = 20_000  # states
_ALWAYS_FACTORISED = 30_000  # states of a component, beyond which sweeps may beat factors after all


def by_components(
    rows: Rows, reward: Array | None = None, discount: float = 1.0
) -> tuple[Array, Indices, Mask] | None:
    """V*, a policy, and the rows that may tie with it, from one component at a time.

    None if the model is small, or nearly all one component in which every row contracts.
    """
    matrix = rows.matrix
    if not loops.compiling_pays(len(matrix.indices)):
        return None
    _, order, offsets = graph.in_blocks(rows)
    if np.diff(offsets).max() > 0.9 * rows.size and rows.ends.all():
        return None
    order, data = _for_the_cache(rows, order, offsets), weights_of(rows) * discount
    reward = (rewards_of(rows) if reward is None else reward) * rows.direction
    v, q, block = np.zeros(rows.size), np.empty(len(reward)), 0
    model = rows.indptr, matrix.indptr, matrix.indices, data, reward
    sweep = loops.compiled(loops.gauss_seidel)
    while (block := sweep(order, offsets, block, *model, v, q, 0.0, 50_000)) < len(offsets) - 1:
        _factorise(rows, np.sort(order[offsets[block] : offsets[block + 1]]), data, reward, v, q)
        block += 1
    rivals = ~(q < v[rows.owner] - _TIE * (abs(q) + abs(reward)))
    if len(q) == rows.size:
        return v, rows.indptr[:-1], np.ones(len(q), dtype=bool)
    policy = bellman.first_marked(rows, ~(q < v[rows.owner]))
    return v, policy, rivals


def _for_the_cache(rows: Rows, order: Indices, offsets: Indices) -> Indices:
    """A large component is swept by falling number, if moves mostly lead to higher ones."""
    large = np.flatnonzero(np.diff(offsets) > _BEYOND_THE_CACHE)
    if len(large) and np.sign(rows.matrix.indices - rows.source).mean() > 0.1:
        order = order.copy()
        for block in large:
            order[offsets[block] : offsets[block + 1]][::-1].sort()
    return order


def best_guess(rows: Rows) -> tuple[Array, Indices, Mask] | None:
    """`by_components`, twice if values converge to their greatest or least, c, as they do to 1.

    There doubles see only ties, but they tell the gaps in V − c, which then takes the place of V.
    """
    if (found := by_components(rows)) is None:
        return None
    v, policy, rivals = found
    for limit in {v.min(), v.max()} - {0.0}:
        gap = abs(v / limit - 1)
        if not ((gap > _TIE) & (gap < 2**8 * _TIE)).any() or np.count_nonzero(gap < _TIE) < 3:
            continue
        row = abs(reward := rewards_of(rows)).argmax()
        unit = Fraction(int(rows.reward[row]), int(rows.scale[row])) / Fraction(reward[row])
        c = (Fraction(limit) * unit * rows.direction).limit_denominator(2**16)
        is_near = gap < 2.0**-20
        drift = integers.plus(
            rows.matrix @ is_near.astype(np.int64), -rows.scale * is_near[rows.owner]
        )
        terms = integers.times(rows.reward, c.denominator), integers.times(drift, c.numerator)
        if finer := by_components(rows, rewards_of(replace(rows, reward=integers.plus(*terms)))):
            v = np.where(is_near, np.where(finer[0] == 0, limit, finer[0]), v)
            policy = np.where(is_near, finer[1], policy)
            return v, policy, np.where(is_near[rows.owner], finer[2], rivals)
    return found


def swept(rows: Rows, data: Array, reward: Array, tolerance: float) -> Array | None:
    """The greatest V for these weights and rewards, up to a residual of `tolerance`.

    None unless the model is large, has no dominant component, and sweeps soon settle each one.
    """
    if not loops.compiling_pays(len(data)):
        return None
    _, order, offsets = graph.in_blocks(rows)
    if 2 * np.diff(offsets).max() > rows.size:
        return None
    v, q, sweep = np.zeros(rows.size), np.empty(len(reward)), loops.compiled(loops.gauss_seidel)
    model = rows.indptr, rows.matrix.indptr, rows.matrix.indices, data, reward
    return v if sweep(order, offsets, 0, *model, v, q, tolerance, 0) == len(offsets) - 1 else None


def _factorise(rows: Rows, states: Indices, data: Array, reward: Array, v: Array, q: Array) -> None:
    """Set V and Q in one component by policy iteration, from the policy that sweeps have found."""
    at, indptr = integers.gather(rows.indptr, states)
    entries, cuts = integers.gather(rows.matrix.indptr, at)
    target, weight = rows.matrix.indices[entries], data[entries]
    local = states.searchsorted(target).clip(max=len(states) - 1)
    inside = states[local] == target
    outward = reward[at] + np.add.reduceat(np.where(inside, 0, weight * v[target]), cuts[:-1])
    equations = indptr, cuts, local, weight * inside, outward, True
    if len(states) > _ALWAYS_FACTORISED:
        damped, largest = Doubles.build(*equations), abs(outward).max() or 1.0
        h = approximate(replace(damped, reward=outward / largest), 0, False).h
        q[at] = bellman.q_values(damped, h * largest)
        v[states] = bellman.best(damped, q[at])
        return
    plain = Doubles.build(*equations, kept_discount=inf)
    policy = bellman.greedy(plain, np.nan_to_num(q[at]))
    found = _q_under(plain, policy)
    if (
        found is None
        or not (bellman.best(plain, found) <= found[policy] + _TIE * abs(found[policy])).all()
    ):
        # A poor policy may all but never end, so the search is made under a slight discount.
        damped = Doubles.build(*equations)
        if (found := _q_under(plain, iterate_policies(damped, policy, None))) is None:
            found = bellman.q_values(damped, v[states])
    q[at] = np.nan_to_num(found)
    v[states] = bellman.best(plain, q[at])


def _q_under(rows: Doubles, policy: Indices) -> Array | None:
    """Q^π; None if the policy may never end."""
    with suppress(RuntimeError, np.linalg.LinAlgError):
        return bellman.q_values(rows, rows.evaluate(policy))
    return None


def improved(rows: Rows, reward: Array, policy: Indices) -> tuple[Indices, Mask | None]:
    """An optimal policy for other rewards, and its rivals if known. A tie keeps `policy`."""
    if found := by_components(rows, reward):
        return np.where(found[2][policy], policy, found[1]), found[2]
    return iterate_policies(
        Doubles.of(rows, reward), policy, ignored=graph.acyclic_states(rows)
    ), None
