"""The numbers of a PRISM model, against those that Storm holds, taken out one by one."""

from fractions import Fraction as F

import numpy as np
import pytest
import stormpy
from hypothesis import given
from hypothesis import strategies as st

from exactdp import load, solve
from exactdp.formats.storm_denominators import Denominators, denominators
from exactdp.formats.storm_export import export
from exactdp.formats.storm_input import parsed_prism

# Each lies between 0 and 1 for x in 1..4.
FACTORS = "0.3", "1/7", "x/5", "1/x", "1/(x+2)", "0.1/0.3", "min(0.35, x/9)", "(x=2 ? 1/11 : 0.5)"
HARD = "pow(0.5, x)", "1/(x*x+1)", "1/(x+0.5)", "1/max(x, 3)", "0.33333333333333333333", "1e-400"
factors = st.sampled_from(4 * FACTORS + HARD)
chances = st.lists(factors, min_size=1, max_size=2).map(" * ".join)


@st.composite
def programs(draw):
    def commands(name):
        for action in draw(st.lists(st.sampled_from(["", "a"]), min_size=1, max_size=3)):
            p, to = draw(chances), draw(st.integers(1, 4))
            yield f"[{action}] true -> {p} : ({name}'={to}) + 1 - {p} : ({name}'=min({name}+1, 4));"

    return f"""{draw(st.sampled_from(["mdp", "dtmc"]))}
    module first x : [1..4]; [a] x=1 -> (x'=2); {" ".join(commands("x"))} endmodule
    module second y : [1..4]; {" ".join(commands("y"))} endmodule
    rewards "r" y>1 : -1000 * {draw(chances)}; [a] true : {draw(chances)}; [] x>y : 3; endrewards
    """


def fractions(numbers):
    return [F(int(a), int(b)) for a, b in zip(*numbers.terms(), strict=True)]


@given(text=programs())
def test_every_number_is_the_one_that_storm_holds(tmp_path_factory, text):
    program = parsed_prism(text)
    options = stormpy.BuilderOptions().set_build_all_reward_models()
    options.set_build_state_valuations()
    model = stormpy.build_model[stormpy.Rational](program, options=options)
    rewards = model.reward_models["r"]
    parts = [x.value for x in model.transition_matrix], rewards.state_rewards
    held = [[F(str(x)) for x in part] for part in (*parts, rewards.state_action_rewards)]
    description = stormpy.io.SymbolicModelDescription(program)
    probability, found = export(description, model, None, tmp_path_factory.mktemp("export"))
    assert [*map(fractions, (probability, found["r"]["states"], found["r"]["choices"]))] == held
    if (bound := denominators(program, model)) is None:
        assert any(each in text for each in HARD)
    else:
        assert all((x * bound.common).denominator <= bound.commands for part in held for x in part)


@pytest.mark.parametrize("close", ["0.333333333333333333", "(1/3 - pow(0.5, 70*x))"])
def test_numbers_with_the_same_double_stay_apart(tmp_path, close):
    (path := tmp_path / "m.prism").write_text(f"""dtmc module m x : [0..3];
    [] x=0 -> 1/3 : (x'=1) + 2/3 : (x'=3);
    [] x=1 -> {close} : (x'=2) + 1 - {close} : (x'=3); endmodule""")
    second = F(close) if close[0] == "0" else F(1, 3) - F(1, 2**70)
    assert solve(load(path, query="P=? [F x=2]")).value("x=0") == second / 3


def test_a_double_is_taken_only_where_it_leaves_no_doubt():
    tenths = Denominators(10, 3)
    assert fractions(tenths.rationals(np.array([0.1, -1 / 30, 0.0]))) == [F(1, 10), F(-1, 30), 0]
    for doubtful in 1 / 7, 2.0**45, np.inf:
        assert tenths.rationals(np.array([0.1, doubtful])) is None


@pytest.mark.parametrize(
    ("amount", "value"),
    [
        ("1/2 + 1/(R*R)", F(1, 2) + F(1, 2**64)),
        ("1 + 1/(R*4294967296.0)", 1 + F(1, 2**64)),
        ("1/(R+1)", F(1, 2**32 + 1)),
        ("1/(R+1e20)", F(1, 2**32 + 10**20)),
        ("1e-5000", F(1, 10**5000)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_divisor_may_be_long_and_named_like_an_operator(tmp_path, amount, value):
    (path := tmp_path / "m.prism").write_text(f"""dtmc module m R : [1..4294967296] init 4294967296;
    [] R>1 -> (R'=1); [] R=1 -> true; endmodule rewards R>1 : {amount}; endrewards""")
    assert solve(load(path, discount=0.5)).value("R=4294967296") == value
