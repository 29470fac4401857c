"""The path that large models take, forced on small ones."""

import random
import signal
from fractions import Fraction as F
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array

from benchmarks import workloads
from benchmarks.criteria import slippery_grid
from exactdp import MDP, CertificateError, UndefinedTotal, enclose, evaluate, solve
from exactdp.kernel import limbs
from exactdp.oracle import graph, loops, sparse, topological
from exactdp.oracle.doubles import Doubles
from exactdp.oracle.horizon_limbs import limb_stages
from exactdp.oracle.twins import hashed
from tests import brute_force
from tests.criteria.test_average import best_gain
from tests.oracle.test_optimum import assert_solved, varied_table, with_endings
from tests.tables import discounts, loopy_tables, rewards, scaled, senses, tables

vast = st.builds(F, st.integers(-(2**80), 2**80), st.sampled_from([1, 3**30]))


@pytest.fixture(autouse=True)
def always_compiled(monkeypatch):
    monkeypatch.setattr(loops, "compiling_pays", lambda _: True)


def twice(table):
    """Two copies of each state, so that there is something to lump."""
    n = len(table)
    return [
        [
            [(p, t + n * ((s + k) % 2), r, e) for k, (p, t, r, e) in enumerate(o)]
            for o in table[s % n]
        ]
        for s in range(2 * n)
    ]


@given(tables(), discounts, senses)
def test_discounted_models(table, discount, sense):
    expected = brute_force.optimal_values(table, discount, sense)
    assert solve(MDP(twice(table), discount, sense)).values == expected * 2


@settings(max_examples=scaled(200))
@given(loopy_tables(), senses, st.sampled_from(["total", "forbidden", "infinite"]))
def test_total_reward(table, sense, endless):
    expected, is_defined = brute_force.optimal_totals(table, sense, endless)
    try:
        assert solve(MDP(twice(table), 1, sense).with_endless(endless)).values == expected * 2
    except UndefinedTotal:
        assert not is_defined


@given(loopy_tables(max_states=3) | tables(3), senses)
def test_average_reward(table, sense):
    doubled = twice(table)
    solution = solve(MDP(doubled, sense=sense).with_average())
    gain, bias = brute_force.gain_and_bias(doubled, brute_force.deterministic(solution.policy))
    assert solution.values == gain == best_gain(table, sense) * 2 and solution.bias == bias


def test_congruent_rewards_keep_their_own_gains():
    table = [[[(1, s % 2, loops.PRIME * (s == 1))]] for s in range(12)]
    assert solve(MDP(table).with_average()).values == [0, loops.PRIME] * 6


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize("leaving", [F(1, 3), F(1, 10**4)])
def test_bounds_from_one_component_at_a_time(leaving, sense, monkeypatch):
    """Rings of 5 states, each of which leads to the ring before it. Both ways round are tied."""
    table = [
        [
            [
                (1 - leaving, s - s % 5 + (s + way) % 5, 1, False),
                (leaving, s - 5 * (s > 4), 1, s < 5),
            ]
            for way in (1, -1)
        ]
        for s in range(200)
    ]
    monkeypatch.setattr("exactdp.criteria.total.Total.solve", None)
    if leaving == F(1, 3):  # the slow rings give way to sweeps of the whole model
        monkeypatch.setattr("exactdp.oracle.refinement.approximate", None)
    box = enclose(MDP(table, 1, sense), 30)
    assert all(box.lower[s] <= (s // 5 + 1) / leaving <= box.upper[s] for s in range(200))


@pytest.mark.parametrize("seed", range(20))
def test_varied_models(seed):
    rng = random.Random(seed)
    discount = rng.choice([F(1, 2), F(19, 20), 1 - F(1, 10**7), 1 - F(1, 10**20)])
    assert_solved(twice(varied_table(rng)), discount, rng.choice(["max", "min"]))


@pytest.mark.parametrize("name", ["chain-600", "corridor-400", "forest-300", "path-12", "tree-900"])
def test_benchmark_families(name):
    table, discount = workloads.build(name, seed=2)
    assert_solved(with_endings(table), discount)


def backward_induction(table, discount, sense, values, length):
    best, stages = max if sense == "max" else min, []
    for _ in range(length):
        q = [[brute_force.q_value(o, discount, values) for o in actions] for actions in table]
        values = [best(each, default=0) for each in q]
        policy = [each.index(v) if each else None for each, v in zip(q, values, strict=True)]
        stages.insert(0, (values, policy))
    return stages


@given(
    tables(rewards=rewards | vast), discounts | st.just(1), senses, st.integers(1, 25), st.data()
)
def test_stages_in_limbs_and_then_in_integers(table, discount, sense, length, data):
    terminal = [data.draw(rewards | vast) if actions else 0 for actions in table]
    with (
        patch.object(limbs, "_FEW", 0),
        patch("exactdp.criteria.horizon._KEPT", 0),
        patch("exactdp.oracle.horizon._FEW", 0),
        patch("exactdp.oracle.horizon_limbs._MOST_LIMBS", data.draw(st.sampled_from([3, 300]))),
    ):
        stages = solve(MDP(table, discount, sense).with_horizon(length, terminal)).stages
        found = [(stage.values, stage.policy) for stage in stages[:-1]]
    assert found == backward_induction(table, discount, sense, terminal, length)


@pytest.mark.parametrize("name", ["garnet-70", "grid-9", "tree-90", "maze-9"])
def test_benchmark_families_in_limbs(name):
    table, discount = workloads.build(name, seed=2)
    stages = solve(MDP(table, discount).with_horizon(20)).stages[:-1]
    assert all(isinstance(stage.answer.vector, limbs.LimbVector) for stage in stages)
    expected = backward_induction(with_endings(table), discount, "max", [0] * len(table), 20)
    assert [(stage.values, stage.policy) for stage in stages] == expected


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize("name", ["tied-20", "scales-20", "counts-25", "dense-9", "corridor-150"])
def test_doubles_rule_out_no_best_row(name, sense, monkeypatch):
    monkeypatch.setattr("exactdp.oracle.horizon_limbs._MOST_LIMBS", 0)
    table, discount = workloads.build(name, seed=2)
    stages = solve(MDP(table, discount, sense).with_horizon(12)).stages[:-1]
    expected = backward_induction(with_endings(table), discount, sense, [0] * len(table), 12)
    assert [(stage.values, stage.policy) for stage in stages] == expected


@pytest.mark.parametrize("digits", [0, 12, 60, 150])
@pytest.mark.parametrize(("name", "sense"), [("garnet-70", "max"), ("counts-65", "min")])
@pytest.mark.parametrize("short", [0, 1000])
def test_bounds_on_stages_in_limbs(name, sense, digits, short, monkeypatch):
    monkeypatch.setattr("exactdp.oracle.horizon._SHORT", short)
    table, discount = workloads.build(name, seed=2)
    terminal = [F(s - 9, 7) for s in range(len(table))]
    box = enclose(MDP(table, discount, sense).with_horizon(3, terminal), digits)
    [(values, _), *_] = backward_induction(with_endings(table), discount, sense, terminal, 3)
    assert all(
        a <= v <= b <= a + F(1, 10**digits)
        for a, v, b in zip(box.lower, values, box.upper, strict=True)
    )


def test_long_rewards_that_are_congruent_make_no_twins():
    table = [[[(1, s, 0 if s else 2**400)], [(1, s, loops.PRIME)]] for s in range(9)]
    assert solve(MDP(table).with_horizon(2)).values == [2**401] + [2 * loops.PRIME] * 8


def test_settled_values_stop_growing():
    mdp = MDP(*workloads.build("tree-90"))
    short, long = (solve(mdp.with_horizon(length)).answer.vector for length in (10, 99))
    assert short.denominator == long.denominator


@pytest.mark.parametrize("place", [0, -1])
def test_a_false_limb_is_refused(place, monkeypatch):
    def stages(*arguments):
        for stage in limb_stages(*arguments):
            stage[0][place, 5] ^= 1
            yield stage

    monkeypatch.setattr("exactdp.criteria.horizon.limb_stages", stages)
    with pytest.raises(CertificateError, match="fault in exactdp"):
        solve(MDP(*workloads.build("garnet-70")).with_horizon(1, [10**20] * 70))


def test_values_that_doubles_merge_are_split():
    size, hair = 40, F(1, 10**30)
    ring = [
        [[(F(1, 2), (s + 1) % size, 0, False), (F(1, 2), 0, 2 + hair * (s == 7), True)]]
        for s in range(size)
    ]
    assert solve(MDP(ring, 1)).values == brute_force.policy_values(ring, 1, [{0: 1}] * size)


def test_equal_values_are_found_once():
    ladder = [[[(F(1, 2), s + 1, 1), (F(1, 2), s + 1, -1)]] for s in range(500)] + [
        [[(1, 0, 3, True)]]
    ]
    values = solve(MDP(ladder, 1)).values
    assert values == [3] * 501 and len(values.distinct()[0]) == 1


@given(loopy_tables(max_states=8))
def test_tarjan_agrees_with_the_closure_whether_compiled_or_not(table):
    rows = MDP(table, 1).rows
    edges = rows.matrix.indptr[rows.indptr], rows.matrix.indices, rows.matrix.live
    component = graph.components(rows)
    one_block = np.arange(rows.size)[::-1], np.array([0, rows.size])
    assert component.tolist() == loops.strong_components(*edges, *one_block)[0].tolist()
    reach = np.eye(rows.size, dtype=int)
    reach[rows.source[rows.matrix.live], rows.matrix.indices[rows.matrix.live]] = 1
    reach = np.linalg.matrix_power(reach, rows.size) > 0
    assert ((component[:, None] == component) == (reach & reach.T)).all()
    assert (component[:, None] >= component)[reach].all()


@given(loopy_tables(max_states=8), st.data())
def test_the_components_of_some_rows_are_found_within_those_of_all(table, data):
    rows = MDP(table, 1).rows
    used = np.array([data.draw(st.booleans()) for _ in rows.scale])
    found = graph.components(rows, used)
    with patch.object(loops, "compiling_pays", lambda _: False):
        expected = graph.components(rows, used)
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()
    live = rows.matrix.live & used[rows.matrix.owner]
    assert (found[rows.source] >= found[rows.matrix.indices])[live].all()


@pytest.mark.parametrize("name", ["garnet-120", "grid-12"])
def test_compiled_substitution_solves_the_system(name):
    rows = MDP(*workloads.build(name)).rows
    matrix = eye_array(rows.size, format="csr") - csr_array(
        Doubles.of(rows).matrix[rows.indptr[:-1]]
    )
    right = np.arange(rows.size) - 9.0
    assert np.allclose(matrix @ sparse.solver(matrix)(right), right, rtol=0, atol=1e-9)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
def test_ctrl_c_in_a_compiled_loop_stays_ctrl_c():
    rows = MDP([[[(1, s + 1, 0)]] for s in range(50_000)] + [[]], 1).rows
    edges = rows.matrix.indptr[rows.indptr], rows.matrix.indices, rows.matrix.live
    one_block = np.arange(rows.size), np.array([0, rows.size])
    search = partial(loops.compiled(loops.strong_components), *edges, *one_block)
    search()
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            while True:
                search()
    finally:
        signal.signal(signal.SIGALRM, usual)


def test_a_row_is_no_twin_of_one_that_has_a_further_first_outcome():
    hair = F(1, 10**20)  # so that weights are numbered, from 0
    table = [
        [[(F(1, 10), 0, -1, False), (F(3, 10), 3, -1, False), (F(6, 10), 0, -1, True)]],
        [[(F(3, 10), 3, -1, False), (F(7, 10), 0, -1, True)]],
        [[(hair, 0, 0, False), (1 - hair, 2, 0, False)]],
        *[[[(1, 3, 0, False)]]] * 9,
    ]
    assert solve(MDP(table, 1).with_horizon(3)).values[:2] == [F(-111, 100), -1]


@pytest.mark.parametrize("sense", ["max", "min"])
def test_bounds_on_probabilities_that_are_all_but_certain(sense, monkeypatch):
    """Far from the one hole and the goal, every action nearly ties, and may do so for aeons."""
    grid = MDP.from_pairs(*slippery_grid(18, 2), 1, sense=sense).with_target(323, avoid=[18 * 8])
    exact = solve(grid).values
    monkeypatch.setattr("exactdp.criteria.total.Total.solve", None)
    monkeypatch.setattr("exactdp.oracle.refinement._FURTHER_BITS", [0])
    box = enclose(grid, 3)
    assert (box.lower <= exact).all() and (exact <= box.upper).all()


def test_small_rewards_and_scales_of_either_sign_hash_apart():
    rewards, scales = np.mgrid[-200:200, 1:200].reshape(2, -1)
    assert len(np.unique(hashed(rewards, scales))) == len(rewards)


def test_a_process_that_ends_at_once_costs_nothing_to_factorise():
    assert sparse.sweeps_to_factorise(csr_array((3, 3))) == 0


@pytest.mark.parametrize(("sense", "prize"), [("max", 1), ("min", F(-100, 3))])
def test_values_that_converge_to_a_limit_take_one_exact_evaluation(sense, prize, caplog):
    """The gambler's ruin, with a choice of coins. From 60 on, doubles see a sure win."""
    n = 150

    def coin(s, p):
        return [(p, s + 1, prize * (s + 1 == n)), (1 - p, s - 1, 0)]

    table = [[], *([coin(s, F(3, 5)), coin(s, F(2, 3))] for s in range(1, n)), []]
    with caplog.at_level("INFO", "exactdp"):
        values = solve(MDP(table, 1, sense)).values
    assert values[:n] == [prize * (1 - F(1, 2**s)) / (1 - F(1, 2**n)) for s in range(n)]
    assert caplog.messages.count("Evaluating the policy exactly") == 1


@settings(max_examples=scaled(200))
@given(tables(), discounts | st.just(1), senses, st.integers(0, 4), st.data())
def test_stages_where_far_states_are_left_out(table, discount, sense, length, data):
    """The model lies at the end of a corridor that pays nothing."""
    n = len(table)
    table = table + [[[(1, s, 0, False)], [(1, s - 1, 0, False)]] for s in range(n, n + 30)]
    terminal = [data.draw(rewards) if table[s] and s in (0, n + 20) else 0 for s in range(n + 30)]
    mdp = MDP(table, discount, sense).with_horizon(length, terminal)
    stages = solve(mdp).stages
    found = [(stage.values, stage.policy) for stage in stages[:-1]]
    assert found == backward_induction(table, discount, sense, terminal, length)
    assert stages[-1].values == terminal
    policy = [len(actions) - 1 if actions else None for actions in table]
    with patch("exactdp.criteria.horizon._NEAR", 0):
        whole = solve(mdp).stages, evaluate(mdp, policy).stages
    for stage, same in zip(stages[:-1], whole[0], strict=False):
        assert (stage.q, stage.optimal_actions) == (same.q, same.optimal_actions)
    for stage, same in zip(evaluate(mdp, policy).stages[:-1], whole[1], strict=False):
        assert (stage.q, stage.values) == (same.q, same.values)


def test_a_component_that_is_swept_by_number_gets_its_values_in_doubles(monkeypatch):
    """A ring on which each step pays 1 and goes on with 1/2, between two states on no cycle."""
    monkeypatch.setattr(topological, "_BEYOND_THE_CACHE", 5)
    ring = [[[(F(1, 2), 1 + s % 9, 1), (F(1, 2), 10, 1)]] for s in range(1, 10)]
    rows = MDP([[[(1, 4, 3)]], *ring, []], 1).rows
    before = graph.in_blocks(rows).order.tolist()
    v, _, _ = topological.by_components(rows, rows.reward / rows.scale)
    assert v == pytest.approx([5, *[2] * 9, 0])
    assert graph.in_blocks(rows).order.tolist() == before
