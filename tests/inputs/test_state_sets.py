"""Sets of states as truth values, for `with_target` and for `load` alike."""

from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

from exactdp import MDP, ModelError, PolicyError, certify, evaluate, load, save, solve, verify

COIN = MDP([[[(F(1, 4), 1, 0), (F(3, 4), 2, 0)]], [[(1, 1, 0)]], [[(1, 2, 0)]]], F(1, 2))


@pytest.fixture
def file(tmp_path):
    save(COIN, tmp_path / "coin.json")
    return tmp_path / "coin.json"


@pytest.mark.parametrize(
    "last",
    [
        np.array([False, False, True]),
        [False, False, True],
        (False, False, True),
        {0: False, 1: False, 2: True},
        {0: 0, 2: 1},
        pd.Series([True, False, False], index=[2, 1, 0]),
        pd.Series([2]),
        np.array(2),
    ],
)
def test_every_form_names_the_last_state(file, last):
    for mdp in COIN.with_target(last), load(file, reach=last):
        assert solve(mdp).values == [F(3, 4), 0, 1]
    assert load(file, reach=1, avoid=last).avoid == [2]
    assert not load(file, until=last).actions(2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [([0, 0, 1], "a 0 or a 1 for each"), ([True], "1 truth values"), ({2: "goal"}, "mapping")],
)
def test_doubtful_forms_are_refused(file, given, cause):
    with pytest.raises(ModelError, match=cause):
        COIN.with_target(given)
    with pytest.raises(ModelError, match=cause):
        load(file, reach=given)


def test_a_series_without_an_index_goes_by_position():
    mdp = MDP({"a": [[(1, "b", 0)]], "b": [[(1, "b", 0)]]}, 1)
    assert mdp.with_target(pd.Series([False, True])).target == ["b"]


def test_a_pair_may_stand_in_brackets():
    mdp = load("example:gridworld-4x4", reach="!((0,1) | ((0, 2)))")
    assert set(mdp.states) - set(mdp.target) == {(0, 1), (0, 2)}


def test_no_action_is_needed_on_the_target():
    mdp, policy, values = COIN.with_target(2), [0, 0, None], [F(3, 4), 0, 1]
    assert evaluate(mdp, policy).values == values
    assert verify(mdp, values=values, under=policy).ok
    assert certify(mdp, values, policy) is None


def test_policies_by_time_count_from_0():
    mdp = MDP([[[(1, 0, 1)], [(1, 0, 10)]]], F(1, 2)).with_horizon(2)
    assert evaluate(mdp, policies={1: [0], 0: [1]}).values == [F(21, 2)]
    with pytest.raises(PolicyError, match="from 0 on"):
        evaluate(mdp, policies={1: [0], 2: [1]})
