"""Policy iteration in which doubles choose the policies, and each is evaluated exactly."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf

import numpy as np

from exactdp import bellman
from exactdp.errors import CertificateError
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.exact.vector import Rationals
from exactdp.model.rows import Rows
from exactdp.oracle import graph, loops
from exactdp.oracle.approximation import first_policy, iterate_policies
from exactdp.oracle.doubles import Doubles, Wide, advantages
from exactdp.oracle.lumping import lumped
from exactdp.oracle.size_limit import VAST, SizeLimit
from exactdp.oracle.substitution import policy_values
from exactdp.oracle.topological import best_guess, improved

log = logging.getLogger("exactdp")

_OPENINGS = 32


@dataclass(frozen=True, eq=False)
class Proposal:
    """The values of a policy. If the kernel accepts them, the advantages are never worked out."""

    rows: Rows
    values: Rationals

    @cached_property
    def advantage(self) -> Wide:
        return advantages(self.rows, self.values)

    @cached_property
    def signs(self) -> Array:
        """For each row 1, 0 or -1: whether Q is better than V, equal to it, or worse."""
        return np.sign(self.advantage.mantissa).astype(np.int8) * self.rows.direction


class PayingLoop(Exception):
    """At discount 1, an improvement on `values` has closed these loops, so they pay on average."""

    def __init__(self, rows: Indices, values: Rationals) -> None:
        self.rows, self.values = rows, values


class ProperPolicies:
    """Keeps policy iteration among the policies that end, whose equations have one solution."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.way = graph.way_to(rows, np.ones(len(rows.scale), dtype=bool), rows.ends)

    def mend(self, policy: Indices) -> Indices:
        """Open each loop of the policy at its state that is nearest to an end.

        That may close a new one, all along a corridor. So at last, take the shortest way out.
        """
        policy = policy.copy()
        for _ in range(_OPENINGS):
            is_recurrent, component = graph.recurrent_states(self._rows.following(policy))
            if not is_recurrent.any():
                return policy
            states = is_recurrent.nonzero()[0]
            states = states[self.way.rank[states].argsort()]
            nearest = states[np.unique(component[states], return_index=True)[1]]
            policy[nearest] = self.way.via[nearest]
        can_end = graph.way_to(self._rows, self._rows.chosen(policy), self._rows.ends).reached
        return np.where(can_end, policy, self.way.via)

    def require_an_end(self, improved: Indices, values: Rationals) -> None:
        if (is_recurrent := graph.recurrent_states(self._rows.following(improved))[0]).any():
            raise PayingLoop(improved[is_recurrent], values)


def proposals(
    rows: Rows, size_limit: SizeLimit, proper: ProperPolicies | None = None
) -> Iterator[Proposal]:
    """Ever better values, up to those with V = T* V. Unless all policies end, give `proper`."""
    entries = len(rows.matrix.indices)
    loops.note_work(entries)
    policy, choices, estimate = _first_guess(rows, proper)
    record, may_lump, seen = inf, loops.compiling_pays(entries), set[tuple[bytes, float]]()
    while True:
        guess, policy = policy, proper.mend(policy) if proper else policy
        if choices is not None and policy is not guess and (policy != guess).any():
            choices = _choices(rows, None)
        log.info("Evaluating the policy exactly")
        candidates = rows.chosen(policy) if choices is None else rows.chosen(policy) | choices
        lumping = partial(lumped, estimate=estimate) if may_lump else None
        values = policy_values(rows, candidates, size_limit, lumping)
        yield (proposal := Proposal(rows, values))
        policy = integers.first_largest(np.where(candidates, proposal.signs, -2), rows.indptr)
        if proposal.signs[policy].any():
            if not may_lump:
                raise own_fault()
            may_lump, estimate = estimate is not None, None  # unequal values were merged
            continue
        if (policy.tobytes(), record) in seen:
            raise own_fault()
        seen.add((policy.tobytes(), record))
        if not (is_better := proposal.signs > 0).any():
            return
        if proper:
            # A loop that was opened may well pay, and single steps would be slow to close it.
            proper.require_an_end(np.where(is_better[guess], guess, policy), values)
        log.info("Improving on what doubles could not see")
        size = np.where(is_better, proposal.advantage.log2(), -inf)
        policy = bellman.greedy(rows, size if rows.maximise else -size, prefer=policy)
        if proper:
            proper.require_an_end(policy, values)
        # That step always improves. Doubles can go much further, but with no guarantee, so they
        # get a turn only when the largest advantage is at a record low. This ensures an end.
        rivals = None
        if (largest := size.max()) < record - 1:
            record = largest
            # With advantages for rewards, the optimal policies stay the same and gaps show.
            policy, rivals = improved(rows, proposal.advantage.relative_to(int(largest)), policy)
        choices, estimate = _choices(rows, rivals), None


def own_fault() -> CertificateError:
    return CertificateError(
        "The kernel rejected the oracle's answer. This is a fault in exactdp, not in the model: "
        "please report it, with the model."
    )


def _first_guess(
    rows: Rows, proper: ProperPolicies | None
) -> tuple[Indices, Mask | None, Array | None]:
    """A policy, the rows among which exact arithmetic is to choose, and the values in doubles."""
    log.info("Guessing the policy in doubles")
    has_choices = len(rows.scale) > rows.size
    if (has_choices or graph.topological_ranks(rows) is None) and (found := best_guess(rows)):
        v, policy, rivals = found
        return policy, _choices(rows, rivals), v
    if not has_choices:
        return rows.indptr[:-1], None, None
    doubles = Doubles.of(rows)
    policy, close = (proper.way.via, np.True_) if proper else first_policy(doubles)
    if close is None:
        return policy, None, None
    acyclic = graph.acyclic_states(rows)
    # In a vast model, a first exact policy shows sooner whether the answer fits the limit.
    if rows.size <= VAST and (acyclic is None or not acyclic.all()):
        policy = iterate_policies(doubles, policy, ignored=acyclic)
    return policy, None if acyclic is None else acyclic[rows.owner] & close, None


def _choices(rows: Rows, rivals: Mask | None) -> Mask | None:
    """Those of the rivals, or of all rows, among which backward induction can choose."""
    if rivals is not None and np.count_nonzero(rivals) == rows.size:
        return None
    if (acyclic := graph.acyclic_states(rows, rivals)) is None:
        return None
    choices: Mask = acyclic[rows.owner]
    return choices if rivals is None else choices & rivals
