"""A claimed answer measured against the truth: the facts from which a report is written."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import compress
from typing import NamedTuple

from exactdp.errors import UndefinedTotal
from exactdp.exact import integers
from exactdp.exact.intervals import Intervals
from exactdp.exact.numbers import fraction
from exactdp.exact.vector import Rationals
from exactdp.model.labels import Labels
from exactdp.verification.claims import ClaimedAnswer, Flaw, Part, Policies
from exactdp.verification.criteria import Blame
from exactdp.verification.truth import Truth
from exactdp.verification.verdict import UNDERFLOW, Comparison, Rule


class Miss(NamedTuple):
    """A claimed value, or with an `action` a claimed Q. `error` is net of an allowed constant."""

    state: Hashable
    action: Hashable
    claimed: Fraction
    exact: Fraction
    error: Fraction
    time: int | None = None  # in a table of stages


class WrongAction(NamedTuple):
    state: Hashable
    action: Hashable
    probability: Fraction
    right: Labels
    cost: Fraction
    """|V*(s) − Q*(s, a)|: what is lost by taking it once, and acting optimally after."""
    loss: Fraction
    """|V*(s) − V^π(s)|: what the whole policy loses from this state."""
    time: int | None = None  # under a horizon


class Judgement:
    """A comparison for each part of the claim. That of a policy has its values beside V*."""

    def __init__(self, truth: Truth, claim: ClaimedAnswer, rule: Rule) -> None:
        self.truth, self.claim, self.rule = truth, claim, rule
        self.parts = {part: self._compare(part, each) for part, each in claim.numbers.items()}
        self.tie_break: Judgement | None = None
        """Where the policy loses only by the criterion's second optimum, the judgement by that."""
        if claim.policy is not None:
            best = truth.best  # if the model has no total reward, that is no flaw of the policy
            try:
                earned = truth.earned(claim.policy)
            except UndefinedTotal as error:
                flaw = Flaw("policy", "total", f"The policy has no total reward. {error}")
                self.claim = replace(claim, policy=None, flaws=(*claim.flaws, flaw))
            else:
                self.parts["policy"] = self._compare_policy(claim.policy, earned, best)
                self._break_tie(self.parts["policy"])

    def _compare(self, part: Part, claimed: Rationals) -> Comparison:
        rule, (exact, size) = self.rule, self.truth.criterion.expected(self.truth, part, claimed)
        atol = rule.atol_for(size or self.truth.values)
        given, cap = Intervals.exactly(claimed), self._cap_on_zeros(exact, atol)
        return Comparison(given, exact, rule.rtol, atol, rule.up_to_constant, cap, size)

    def _cap_on_zeros(self, exact: Intervals, atol: Intervals) -> Intervals | None:
        if not self.rule.only_zeros:
            return None
        size, whole = abs(exact), Rationals.full(len(exact), atol.upper[0])
        lower = whole.only(size.upper.signs == 0)
        cap = Intervals(lower, lower if exact.is_exact else whole.only(size.lower.signs == 0))
        return cap.map(lambda end: end.maximum(UNDERFLOW))

    def _compare_policy(self, policy: Policies, earned: Intervals, best: Intervals) -> Comparison:
        truth, share, atol = self.truth, self.rule.stake_share, self.rule.atol_for(best)
        excused, goal = truth.criterion.out_of_reach(truth) & earned.lower.finite, best
        if excused.any():
            lower = best.lower.replaced(excused, earned.lower)
            upper = lower if best.is_exact else best.upper.replaced(excused, earned.upper)
            goal = Intervals(lower, upper)
        compare = partial(Comparison, exact=goal, rtol=self.rule.rtol, atol=atol)
        if share is None:
            comparison = compare(earned, cap=self._cap_on_zeros(best, atol))
        else:  # the stake is at least |V*|, which mostly decides
            least = abs(best.finite_part()).lower * share
            comparison = compare(earned, cap=Intervals(least, least.maximum(atol.upper)))
        if comparison.unsure and truth.proves_optimal(policy):
            return compare(goal)
        if comparison.unsure and share is not None:
            return compare(earned, cap=_cap(truth.criterion.stake(truth), share, atol))
        return comparison

    def _break_tie(self, first: Comparison) -> None:
        if first.ok and (best := self.truth.criterion.tie_break(self.truth)):
            other = Judgement(
                Truth(best.mdp, known=best), ClaimedAnswer({}, self.claim.policy), self.rule
            )
            second = other.parts["policy"]
            if not second.ok or (second.inexact and not first.inexact):
                self.tie_break, self.parts["policy"] = other, second

    def truth_of(self, part: Part) -> Truth:
        return self.tie_break.truth if part == "policy" and self.tie_break else self.truth

    @property
    def is_decided(self) -> bool:
        return all(comparison.is_decided for comparison in self.parts.values())

    @property
    def missed(self) -> list[Part]:
        return [part for part, comparison in self.parts.items() if not comparison.ok]

    @cached_property
    def is_optimal(self) -> bool:
        """Whether the claim has a policy that surely loses nothing."""
        if self.claim.policy is None or self.parts["policy"].inexact:
            return False
        return self.truth.is_exact or self.truth.proves_optimal(self.claim.policy)

    def miss_at(self, part: Part, position: int) -> Miss:
        mdp, comparison = self.truth.mdp, self.parts[part]
        size = len(mdp.action_rows if part == "q" else mdp.states)
        time, k = divmod(position, size)
        state, action = mdp.pair(mdp.action_rows[k]) if part == "q" else (mdp.states[k], None)
        is_table = len(comparison.exact) > size
        return Miss(state, action, *comparison.at(position), time if is_table else None)

    def misses(self, part: Part, most: int | None = None) -> tuple[Miss, ...]:
        """Worst first."""
        positions = self.parts[part].worst_misses(most) if part in self.parts else []
        return tuple(self.miss_at(part, position) for position in positions)

    @cached_property
    def blame(self) -> list[Blame]:
        """The actions of the policy that are surely wrong."""
        if self.tie_break or self.claim.policy is None:
            return self.tie_break.blame if self.tie_break else []
        losing = self.parts["policy"].errors.lower.signs > 0
        return list(self.truth.criterion.blame(self.truth, self.claim.policy, losing))

    def wrong_actions(self, most: int | None = None) -> tuple[WrongAction, ...]:
        """Costliest first."""
        found = (wrong for blame in self.blame for wrong in self._described(blame, most))
        return tuple(sorted(found, key=lambda wrong: wrong.cost, reverse=True)[:most])

    def _described(self, blame: Blame, most: int | None) -> Iterator[WrongAction]:
        mdp, comparison, policy = self.truth.mdp, self.parts["policy"], blame.policy
        states, indptr = integers.owners(policy.indptr), mdp.rows.indptr

        @cache
        def right_actions(s: int) -> Labels:
            return Labels(compress(mdp.action_sets[s], blame.right[indptr[s] : indptr[s + 1]]))

        for k in blame.costs.lower.descending(most):
            at, s = blame.wrong[k], states[blame.wrong[k]]
            yield WrongAction(
                *mdp.pair(policy.row[at]),
                probability=fraction(policy.weight[at], policy.total[s]),
                right=right_actions(s),
                cost=comparison.figure(blame.costs, k),
                loss=comparison.figure(comparison.errors, s),
                time=blame.time,
            )


def _cap(stake: Intervals, share: Fraction, atol: Intervals) -> Intervals:
    """That share of the stake. Where nothing or an infinity is at stake, `atol` is not capped."""
    cap = stake.finite_part() * share
    surely = (stake.upper.signs == 0) | ~stake.lower.finite
    perhaps = (stake.lower.signs <= 0) | ~stake.upper.finite
    return Intervals(
        cap.lower.maximum(0).replaced(surely, atol.upper), cap.upper.replaced(perhaps, atol.upper)
    )
