import math
import sys
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks import workloads
from exactdp import MDP, InputError, PrecisionError, enclose, evaluate, solve
from exactdp.criteria.discounted import Discounted
from exactdp.criteria.interface import Criterion
from exactdp.criteria.total import Total
from exactdp.errors import SizeError, UndefinedTotal
from exactdp.exact.vector import Floats, Rationals
from exactdp.oracle import loops, refinement, sparse
from exactdp.oracle.doubles import Doubles
from tests import brute_force
from tests.tables import discounts, mixes, rewards, senses, tables

digit_counts = st.sampled_from([0, 3, 12, 17, 40, 400])
extreme_rewards = st.builds(
    lambda r, e: r * F(10) ** e, rewards, st.sampled_from([-400, 0, 20, 400])
)
extreme_discounts = st.builds(lambda e: 1 - F(1, 7**e), st.integers(1, 60)) | discounts


def assert_encloses(box, values, digits):
    assert all(low <= v <= high for low, v, high in zip(box.lower, values, box.upper, strict=True))
    widths = [high - low for low, high in zip(box.lower, box.upper, strict=True)]
    assert max(widths) == box.width <= F(1, 10**digits)


@pytest.fixture
def doubles_only(monkeypatch):
    def bounds_only(self, *arguments, enclose=Criterion.enclose):
        self.solve = lambda: pytest.fail("It solved exactly.")
        return enclose(self, *arguments)

    monkeypatch.setattr(Criterion, "enclose", bounds_only)


@given(tables(rewards=rewards | extreme_rewards), extreme_discounts, senses, digit_counts)
def test_the_bounds_hold_the_best_of_all_policies(table, discount, sense, digits):
    box = enclose(MDP(table, discount, sense), digits)
    values = brute_force.optimal_values(table, discount, sense)
    assert_encloses(box, values, digits)
    policy = brute_force.deterministic(box.policy)
    assert_encloses(box, brute_force.policy_values(table, discount, policy), digits)
    for actions, lower, upper in zip(table, box.lower_q, box.upper_q, strict=True):
        for a, outcomes in enumerate(actions):
            q = brute_force.q_value(outcomes, discount, values)
            assert q - box.width <= lower[a] <= q <= upper[a] <= q + box.width


@given(st.data(), tables(), discounts, digit_counts)
def test_the_bounds_hold_the_values_of_a_policy(data, table, discount, digits):
    policy = data.draw(mixes(table))
    box = enclose(MDP(table, discount), digits, policy=policy)
    assert_encloses(box, brute_force.policy_values(table, discount, policy), digits)
    assert box.policy is None


@given(tables(rewards=extreme_rewards | rewards), discounts, digit_counts)
def test_floats_are_rounded_outward_and_little_further(table, discount, digits):
    box = enclose(MDP(table, discount), digits)
    for exact, floats in (
        (box.lower, box.lower_floats),
        ([-x for x in box.upper], -box.upper_floats),
    ):
        for x, down in zip(exact, floats.tolist(), strict=True):
            assert down <= x < math.nextafter(math.nextafter(down, math.inf), math.inf)


def test_floats_beyond_their_range():
    box = enclose(MDP([[[(1, 0, r, True)]] for r in ("1e400", "-1e400", "1e-400")], 0.5), 500)
    assert box.lower_floats.tolist() == [sys.float_info.max, -math.inf, 0]
    assert box.upper_floats.tolist() == [math.inf, -sys.float_info.max, 5e-324]


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize(
    "name",
    [
        *("garnet-200", "grid-12", "queue-100", "forest-100", "inventory-70", "dense-20"),
        *("chain-200", "corridor-200", "parts-100", "counts-100", "patient-100", "maze-12"),
    ],
)
def test_doubles_reach_many_digits_in_every_family(name, sense, doubles_only):
    mdp = MDP(*workloads.build(name), sense)
    values = solve(mdp).values
    for digits in 5, 45:
        assert_encloses(enclose(mdp, digits), values, digits)


def test_a_model_of_many_blocks(doubles_only):
    # On a ring that pays 1 in state 0 only, V(s) = γ^(steps to 0) / (1 − γ^size).
    size, discount = 50, F(2, 3)
    ring = [[[(F(1, 900), (s + 1) % size, int(s == 0))] * 900] * 2 for s in range(size)]
    mdp = MDP(ring, discount)
    assert len(mdp.rows.blocks) > 2
    values = [discount ** (-s % size) / (1 - discount**size) for s in range(size)]
    assert_encloses(enclose(mdp, 40), values, 40)


def test_more_digits_than_python_prints():
    assert_encloses(enclose(MDP([[[(1, 0, 1)]]], F(4, 7)), 20_000), [F(7, 3)], 20_000)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda h: h * 1.001,
        lambda h: h + 1e-6 * (np.arange(len(h)) == 7),
        lambda h: -h,
        lambda h: h * 0,
        lambda h: h * np.nan,
        lambda h: h * 1e300,
    ],
)
def test_a_bad_proposal_costs_only_time(spoil, monkeypatch):
    def spoilt(*arguments, approximate=refinement.approximate):
        proposal = approximate(*arguments)
        return proposal._replace(h=spoil(proposal.h))

    monkeypatch.setattr(refinement, "approximate", spoilt)
    mdp = MDP(*workloads.build("garnet-30"))
    assert_encloses(enclose(mdp), solve(mdp).values, 12)


@pytest.mark.parametrize(
    "start",
    [
        lambda v: v,
        lambda v: Floats(np.asarray(v, dtype=float)),
        lambda v: Floats(np.asarray(v, dtype=np.float32).astype(float)),
        lambda v: Rationals.of(np.resize([np.nan, np.inf, 1e30, -3], len(v))),
    ],
)
def test_refining_from_a_guess(start, doubles_only):
    mdp = MDP(*workloads.build("garnet-100"))
    values = solve(mdp).values
    guess = start(values)
    for width in F(1, 1000), F(1, 10**30), F(50):
        bounds = Discounted(mdp.data).enclose(width, guess).intervals
        for low, v, high in zip(bounds.lower, values, bounds.upper, strict=True):
            assert v - width <= low <= v <= high <= low + width
        guess = bounds.lower


def test_discount_one():
    table = {
        "up": {"stay": [(1, "up", 1)]},
        "down": {"stay": [(1, "down", -1)]},
        "coin": {"fall": [(1, "down", 0)], "toss": [("1/4", "coin", 1), ("3/4", None, 1, True)]},
    }
    box = enclose(MDP(table, 1), 20)
    assert box.lower[:2] == box.upper[:2] == [math.inf, -math.inf]
    assert box.lower_floats[:2].tolist() == box.upper_floats[:2].tolist() == [math.inf, -math.inf]
    lower, upper = box.interval("coin")
    assert lower < F(4, 3) < upper <= lower + F(1, 10**20)
    assert box.policy[2] == "toss"
    with pytest.raises(UndefinedTotal, match=r"State '[ab]'"):
        enclose(MDP({"a": [[(1, "b", 1)]], "b": [[(1, "a", -1)]]}, 1))


def test_discount_one_needs_no_exact_answer_if_every_action_may_end(doubles_only):
    assert_encloses(enclose(MDP([[[("1/4", 0, 1), ("3/4", 0, 1, True)]]], 1)), [F(4, 3)], 12)


def test_a_refusal_does_not_recommend_itself(monkeypatch):
    def refuse(_):
        raise SizeError("Use `enclose`.")

    monkeypatch.setattr(Total, "solve", refuse)
    with pytest.raises(PrecisionError, match="smaller discount"):
        enclose(MDP([[[(1 - F(1, 10**30), 0, 1), (F(1, 10**30), 1, 0)]], []], 1))


@pytest.mark.parametrize("digits", [-1, 1e-9, "9", None, True])
def test_bad_digits(digits):
    with pytest.raises(InputError, match="number of decimal places"):
        enclose(MDP([[[(1, 0, 1)]]], 0.5), digits)


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize(
    "name", ["garnet-150", "grid-9", "queue-90", "parts-60", "maze-9", "dag-60"]
)
def test_gains_and_probabilities_need_no_exact_answer(name, sense, doubles_only):
    mdp = MDP(*workloads.build(name), sense)
    for asked in mdp.with_average(), mdp.with_target([5, 17], avoid=[3, 40]):
        values = solve(asked).values
        assert_encloses(box := enclose(asked, 10), values, 10)
        assert_encloses(box, evaluate(asked, box.policy).values, 10)


@pytest.mark.parametrize("name", ["path-12", "roads-200"])
@pytest.mark.parametrize("digits", [3, 40])
def test_totals_need_no_exact_answer(name, digits, doubles_only):
    mdp = MDP(*workloads.build(name))
    assert_encloses(enclose(mdp, digits), solve(mdp).values, digits)


def corridor(states):
    """Each state can drift down or up, and goes the other way one time in ten."""
    moves = F(9, 10), F(1, 10)
    return [[[(p, max(s - 1, 0), 0), (1 - p, s + 1, 0)] for p in moves] for s in range(states)]


def test_the_way_out_of_an_end_component_is_a_quick_one(doubles_only):
    table = [*corridor(60), [[(1, 59, 0)], [(1, 61, 0)]], [[(1, 61, 1)]]]
    assert_encloses(enclose(MDP(table).with_average(), 6), [1] * 62, 6)


def test_a_policy_may_linger_at_a_loss_that_doubles_cannot_see(doubles_only):
    ruin = MDP([*corridor(60), []]).with_target([60], avoid=[0])
    values = [(1 - F(1, 9**s)) / (1 - F(1, 9**60)) for s in range(61)]
    assert_encloses(enclose(ruin, 6), values, 6)


def test_a_slow_lap_needs_no_factors(doubles_only, monkeypatch):
    monkeypatch.setattr(loops, "compiling_pays", lambda _: True)
    monkeypatch.setattr(sparse, "_fill", lambda _: 10**9)
    monkeypatch.delattr(sparse, "_factorise")
    # At best each state takes 10/9 steps, and the last one pays for every step spent there.
    size = 400
    lap = [
        [[(p, (s + 1) % size, s // 399), (1 - p, s, s // 399)] for p in (F(1, 2), F(9, 10))]
        for s in range(size)
    ]
    gain = 2 / (2 + (size - 1) * F(10, 9))
    assert_encloses(enclose(MDP(lap).with_average(), 9), [gain] * size, 9)


@pytest.mark.parametrize("sign", [1, -1])
def test_infinite_totals_leave_the_others_without_the_exact_answer(sign, monkeypatch):
    table, _ = workloads.build("path-12")
    a, b = len(table), len(table) + 1
    table += [[[(1, a, 2 * sign + 1)], [(1, b, 9 * sign)]], [[(1, a, -sign)]]]
    solution = solve(mdp := MDP(table, 1))
    monkeypatch.delattr(Total, "solve")
    box = enclose(mdp, 10)
    assert box.interval(a) == box.interval(b) == (sign * math.inf,) * 2
    assert all(box.lower[s] <= solution.values[s] <= box.upper[s] for s in range(a))
    assert box.policy[a] == (1 if sign > 0 else 0)  # gains of 4 against 3, and -1 against -4


@pytest.mark.parametrize(("sense", "sign"), [("max", 1), ("min", -1)])
def test_the_best_gain_bounds_ties_that_go_on_for_aeons(sense, sign, doubles_only):
    """Drifting down puts off the end for 9^30 steps. Each costs, but the last one pays."""
    down, up = F(9, 10), F(1, 10)
    table = [
        [[(p, max(s - 1, 0), -sign), (1 - p, s + 1, -sign)] for p in (down, up, F(1, 2))]
        for s in range(30)
    ]
    table += [[[(1, 31, 50 * sign)]], [[(1, 31, sign * F(7, 3))]]]
    box = enclose(MDP(table, sense=sense).with_average(), 9)
    assert_encloses(box, [sign * F(7, 3)] * 32, 9)


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize("length", [40, 200])
def test_ties_may_go_on_for_aeons_at_any_value(sense, length, doubles_only):
    """Each corridor ends in a toss: the first leads to the second, and that to the target."""
    first = [*corridor(length), [[(F(2, 3), length + 1, 0), (F(1, 3), -1, 0)]]]
    second = [*corridor(length), [[(F(3, 7), length + 1, 0), (F(4, 7), -1, 0)]]]
    size = 2 * length + 4
    table = [
        [[(p, size - 1 if t < 0 else start + t, r) for p, t, r in row] for row in actions]
        for start, part in ((0, first), (length + 1, second))
        for actions in part
    ]
    values = [F(2, 7)] * (length + 1) + [F(3, 7)] * (length + 1) + [1, 0]
    table += [[[(1, size - 2, 1)]], [[(1, size - 1, 0)]]]
    assert_encloses(enclose(MDP(table, sense=sense).with_target([size - 2]), 9), values, 9)
    for pay in -5, 0, 5:  # for each step on the way, which leaves the gain as it is
        table[:-2] = [[[(p, t, pay) for p, t, _ in row] for row in own] for own in table[:-2]]
        assert_encloses(enclose(MDP(table, sense=sense).with_average(), 9), values, 9)


def test_a_tail_of_tiny_values_is_no_plateau(doubles_only):
    """Merged into one state, it could try the way up for ever."""
    walk = [[[(F(1, 10), s + 1, 0), (F(9, 10), s - 1, 0)]] for s in range(1, 100)]
    values = [F(9**s - 1, 9**100 - 1) for s in range(101)]
    assert_encloses(enclose(MDP([[], *walk, []]).with_target([100]), 12), values, 12)


@given(tables(), extreme_discounts, senses, st.sampled_from([1, 9, 30]))
def test_a_proposal_that_is_not_hasty_needs_no_kernel(table, discount, sense, digits):
    values = brute_force.optimal_values(table, discount, sense)
    proposer = refinement.Refinement(MDP(table, discount, sense).rows)
    with np.errstate(all="ignore"):
        ball = next(proposer.proposals(F(1, 10**digits), True, hasty=False), None)
    assume(ball is not None)
    lower, upper = ([F(int(n), 1 << ball.places) for n in end] for end in ball.ends())
    assert all(low <= v <= high for low, v, high in zip(lower, values, upper, strict=True))


@pytest.mark.parametrize(("sense", "sign"), [("max", 1), ("min", -1)])
def test_a_long_corridor_is_turned_round_at_once(sense, sign, doubles_only, monkeypatch):
    """The gambler's ruin. Far from the goal, doubles cannot tell the good odds from the bad."""
    size, evaluate, calls = 4000, Doubles.evaluate, []
    monkeypatch.setattr(Doubles, "evaluate", lambda *given: calls.append(0) or evaluate(*given))
    walk = [
        [[(p, s + 1, sign * (s == size - 1)), (1 - p, s - 1, 0)] for p in (F(1, 5), F(4, 5))]
        for s in range(1, size)
    ]
    box = enclose(MDP([[], *walk, []], 1, sense), 9)
    for s in 1, 2, size // 2:
        assert box.lower[s] <= sign * (1 - F(1, 4**s)) / (1 - F(1, 4**size)) <= box.upper[s]
    assert len(calls) < 30


def test_a_slow_walk_to_its_only_end_is_one_plateau(doubles_only):
    """Even the quick action takes some 10^8 steps, so a cost for each leaves a steep slope."""
    rare = F(1, 10**6)
    table = [
        [
            [(rare / 10, s + 1, 0), (rare * 9 / 10, max(s - 1, 0), 0), (1 - rare, s, 0)],
            [(F(49, 100), min(s + 2, 300), 0), (F(51, 100), max(s - 2, 0), 0)],
        ]
        for s in range(300)
    ]
    assert_encloses(enclose(MDP([*table, [[(1, 300, 5, True)]]], 1), 9), [5] * 301, 9)
