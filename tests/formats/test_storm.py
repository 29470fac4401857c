"""PRISM, JANI and UMB, against closed forms and Storm's own exact engine."""

import io
import json
import os
import random
import signal
import subprocess
import sys
import tarfile
import time
import warnings
from fractions import Fraction as F
from math import inf

import pytest
import stormpy

from exactdp import MDP, ModelError, load, save, solve, verify
from exactdp.formats import FormatNotice, storm
from exactdp.formats.answers import read_answer

RETRY = """mdp
const double ok;
module link
  sent : bool init false;
  [try]  !sent -> ok : (sent'=true) + 1-ok : true;
  [post] !sent -> (sent'=true);
  [rest] sent -> true;
endmodule
label "sent" = sent;
rewards "cost" [try] true : 1; [post] true : 5; endrewards
"""
WALK = """mdp
const int N;
const bool fair;
formula p = fair ? 1/2 : 1/3;
module walk
  x : [-2..N] init 0;
  tired : bool;
  [step] x > -2 & x < N -> p : (x'=x+1) + 1-p : (x'=x-1) & (tired'=true);
  [leap] x > -2 & x < N-1 -> 0.3 : (x'=x+2) + 0.7 : (x'=-2);
  [] x = -2 -> 1/7 : (x'=0) + 6/7 : true;
  [] x = -2 -> (x'=-1);
  [again] x = N -> (x'=0) & (tired'=false);
endmodule
label "top" = x = N;
rewards "toil" [step] true : 1/3; x < 0 : 2; endrewards
rewards "prize" x = N : 5; endrewards
"""
CONSTANTS = "N=3,fair=false"


@pytest.fixture
def file(tmp_path):
    def write(text, name="m.prism"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def by_storm(model, asked):
    result = stormpy.model_checking(model, asked)
    texts = [str(result.get_value(s)) for s in range(model.nr_states)]
    return [inf if "inf" in text else F(text) for text in texts]


@pytest.mark.parametrize("constants", ["ok=0.25", " ok = 1/4 ", {"ok": 0.25}, {"ok": F(1, 4)}])
def test_states_show_their_variables(file, constants):
    mdp = load(file(RETRY, "m.nm"), constants=constants, query='R{"cost"}min=? [F "sent"]')
    assert (mdp.states, mdp.initial) == (["sent=false", "sent=true"], ["sent=false"])
    assert (solve(mdp).values, solve(mdp).policy) == ([4, 0], ["try", None])


@pytest.mark.parametrize(
    "query",
    [
        'Pmax=? [!tired U "top"]',
        'Pmin=? [x>=0 U "top" | x=2]',
        'Pmax=? [F<=N+1 "top" & !tired]',
        'Pmin=? [x>-2 U<5 "top"]',
        'R{"toil"}min=? [F "top"]',
        'R{"toil"}max=? [F x=2]',
        'R{"prize"}max=? [C<=2*N]',
        'R{"toil"}min=? [C<4]',
        'R{"prize"}max=? [LRA]',
        'Tmin=? [F "top"]',
    ],
)
def test_every_state_has_storms_value(file, query):
    path = file(WALK)
    answer = solve(load(path, constants=CONSTANTS, query=query))
    assert answer.values == by_storm(*storm.build(path, CONSTANTS, query))


def test_a_file_from_a_windows_editor_is_read(file):
    path = file("")
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n" + RETRY.replace("\n", "\r\n").encode())
    assert solve(load(path, constants="ok=0.5", query='Rmin=? [F "sent"]')).values == [2, 0]


def test_time_counts_steps(file):
    for query, value in ("Tmax=? [C<=7]", 7), ("Tmin=? [LRA]", 1):
        assert set(solve(load(file(WALK), constants=CONSTANTS, query=query)).values) == {value}


def test_sense_may_not_contradict_the_query(file):
    asked = {"constants": CONSTANTS, "query": 'Pmax=? [F "top"]'}
    assert load(file(WALK), sense="max", **asked).sense == "max"
    with pytest.raises(ModelError, match="asks for the max, but sense is 'min'"):
        load(file(WALK), sense="min", **asked)


def test_without_a_query_the_labels_and_rewards_are_there(file):
    mdp = load(file(WALK), constants=CONSTANTS, until="top", reward="toil", sense="min", discount=1)
    asked = load(file(WALK), constants=CONSTANTS, query='R{"toil"}min=? [F "top"]')
    assert solve(mdp).value("tired=false,x=0") == solve(asked).value(*asked.initial)


def coin(accumulate):
    """Each toss costs 3 and each stay in the location 1, until heads come with chance p."""
    heads = [{"ref": "heads", "value": True}]
    paid = [{"ref": "cost", "value": 3}]
    cost = {"op": "Emin", "exp": "cost", "accumulate": accumulate, "reach": "heads"}
    asked = {"op": "filter", "fun": "values", "states": {"op": "initial"}, "values": cost}
    rest = {"op": "-", "left": 1, "right": "p"}
    toss = [
        {"location": "l", "probability": {"exp": "p"}, "assignments": heads + paid},
        {"location": "l", "probability": {"exp": rest}, "assignments": paid},
    ]
    automaton = {
        "name": "coin",
        "locations": [{"name": "l", "transient-values": [{"ref": "cost", "value": 1}]}],
        "initial-locations": ["l"],
        "edges": [{"location": "l", "destinations": toss}],
    }
    return {
        "jani-version": 1,
        "name": "coin",
        "type": "mdp",
        "features": ["state-exit-rewards"],
        "constants": [{"name": "p", "type": "real"}],
        "variables": [
            {"name": "heads", "type": "bool", "initial-value": False},
            {"name": "cost", "type": "real", "initial-value": 0, "transient": True},
        ],
        "properties": [{"name": "price", "expression": asked}],
        "automata": [automaton],
        "system": {"elements": [{"automaton": "coin"}]},
    }


@pytest.mark.parametrize("counted, value", [(["steps"], 9), (["exit"], 3), (["steps", "exit"], 12)])
def test_a_jani_property_is_found_by_name(file, counted, value):
    path = file(json.dumps(coin(counted)), "m.jani")
    mdp = load(path, constants="p=1/3", query="price")
    assert solve(mdp).value(*mdp.initial) == value
    assert solve(load(path, constants="p=1/3", query="Pmax=? [F<=2 heads]")).values[0] == F(5, 9)
    with pytest.raises(ModelError, match=r"no property 'prize'\. Use one of 'price'"):
        load(path, constants="p=1/3", query="prize")


def value(path, query=None, **options):
    mdp = load(path, query=query, **options)
    return solve(mdp).value(*mdp.initial)


HEADS = {"op": "Pmax", "exp": {"op": "U", "left": True, "right": "heads"}}


def asking(*values, fun="values"):
    """The coin at p = 1/3, with the properties p0, p1 and so on."""
    asked = [{"op": "filter", "fun": fun, "states": {"op": "initial"}, "values": v} for v in values]
    properties = [{"name": f"p{i}", "expression": each} for i, each in enumerate(asked)]
    third = {"name": "p", "type": "real", "value": {"op": "/", "left": 1, "right": 3}}
    return json.dumps(coin([]) | {"properties": properties, "constants": [third]})


@pytest.mark.parametrize(
    "bound, steps",
    [
        ("floor(T/dt)", 20),
        ("T/dt/dt", 40),
        ("floor(0.3/0.1)", 3),
        ("dt^2*8", 2),
        ("3e-30/1e-30", 3),
    ],
)
def test_a_step_bound_may_have_fractions_in_it(file, bound, steps):
    path = file(
        "dtmc const double T = 10; const double dt = 0.5; module m x : bool;"
        "[] true -> 0.5 : (x'=true) + 0.5 : true; endmodule rewards true : 1; endrewards"
    )
    assert value(path, f"R=? [C<={bound}]") == steps
    assert value(path, f"P=? [F<={bound} x]") == 1 - F(1, 2**steps)


def test_so_may_that_of_a_jani_property(file):
    four = {"op": "floor", "exp": {"op": "/", "left": 2, "right": 0.5}}
    soon = HEADS | {"exp": HEADS["exp"] | {"step-bounds": {"upper": four}}}
    cost = {"op": "Emin", "exp": "cost", "accumulate": ["steps"], "step-instant": four}
    path = file(asking(soon, cost), "m.jani")
    assert (value(path, "p0"), value(path, "p1")) == (1 - F(2, 3) ** 4, 3 * 4)


FAN = """dtmc module m x : [0..4];
  [] x=0 -> 1/15 : (x'=1) + 2/15 : (x'=2) + 4/15 : (x'=3) + 8/15 : (x'=4);
endmodule
formula high = x>2;
label "odd" = x=1 | x=3;
"""
ATOMS = {
    "x=1": {1},
    "x != 2": {0, 1, 3, 4},
    "0-x < -1": {2, 3, 4},
    "min(x, 3)=3": {3, 4},
    "(x+1)*2>=8": {3, 4},
    "high": {3, 4},
    '"odd"': {1, 3},
    '"init"': {0},
    "false": set(),
}
STATES = set(range(5))


def condition(rng, depth):
    """Text with the fewest brackets, how tightly it binds, and the states where it holds."""
    if not depth or rng.random() < 0.2:
        return (text := rng.choice(list(ATOMS))), 5, ATOMS[text]

    def operand(least):
        text, binding, states = condition(rng, depth - 1)
        return text if binding >= least else f"({text})", states

    binding = rng.randrange(5)
    if binding == 4:
        text, states = operand(4)
        return f"!{text}", 4, STATES - states
    (left, a), (right, b) = operand(max(binding, 2)), operand(max(binding, 2))
    states = [a & b | STATES - a - b, STATES - a | b, a | b, a & b][binding]
    return f"{left} {['<=>', '=>', '|', '&'][binding]} {right}", max(binding, 1), states


@pytest.mark.parametrize("seed", range(25))
def test_connectives_bind_as_in_prism(file, seed):
    rng = random.Random(seed)
    (left, _, safe), (right, _, goal) = condition(rng, 3), condition(rng, 3)
    chance = 1 if 0 in goal else sum(F(2**x, 30) for x in goal)
    assert value(file(FAN), f"P=? [{rng.choice(['F', 'F<=1+1'])} {right}]") == chance
    query = f"P=? [{left} {rng.choice(['U', 'U<=(2)'])} {right}]"
    assert value(file(FAN), query) == chance * (0 in safe | goal)


@pytest.mark.parametrize(
    "goal, fifteenths",
    [
        ("!x=1 & x=2", 2),
        ('-x < -1 & "odd" | x=2', 6),
        ('"odd" & x>1 | x=2', 6),
        ('x=2 | x>1 & "odd"', 6),
        ('!("odd" & x>0 => x=3)', 1),
        ('"odd" & x>0 <=> x<3', 9),
        ("!x<2 & x<4 ? x=3 : x=1", 5),
    ],
)
def test_a_goal_needs_no_more_brackets_than_in_prism(file, goal, fifteenths):
    assert value(file(FAN), f"P=? [F {goal}]") == F(fifteenths, 15)


def test_the_name_of_a_jani_reward_may_have_blanks(file):
    twice = {"op": "*", "left": 2, "right": "cost"}
    model = json.loads(
        asking({"op": "Emin", "exp": twice, "accumulate": ["steps"], "reach": "heads"})
    )
    assert value(file(json.dumps(model), "m.jani"), "p0") == 2 * 3 * 3
    for name, amount in ("a b c", 2), ("z", 5):
        model["variables"].append(model["variables"][1] | {"name": name})
        model["automata"][0]["locations"][0]["transient-values"] += [{"ref": name, "value": amount}]
    path = file(json.dumps(model), "m.jani")
    assert [
        value(path, reward=name, discount=0.5, sense="min") for name in ("a b c", "cost", "z")
    ] == [4, 8, 10]


@pytest.mark.parametrize(
    "rewards, options, cause",
    [
        (["", ""], {"query": "R=? [F x=1]"}, "2 reward structures"),
        (['"a"', ""], {"query": "R=? [F x=1]"}, "2 reward structures"),
        (["", ""], {"discount": 0.5}, "have no name"),
        ([], {"query": "R=? [F x=1]"}, "has none"),
    ],
)
def test_the_rewards_are_not_guessed(file, rewards, options, cause):
    with pytest.raises(ModelError, match=cause):
        load(file(FAN + "".join(f"rewards {r} true : 1; endrewards " for r in rewards)), **options)


def test_mod_in_a_reward_has_a_cure(file):
    with pytest.raises(ModelError, match=r"write x - n\*floor"):
        load(file(FAN + "rewards true : mod(x+5, 3); endrewards"), query="R=? [F x>0]")
    assert (
        value(file(FAN + "rewards true : x+5 - 3*floor((x+5)/3); endrewards"), "R=? [F x>0]") == 2
    )


@pytest.mark.parametrize("reward", [1, 2])
def test_a_constant_reward_counts_on_steps_and_on_exits(file, reward):
    asked = {"op": "Emin", "exp": reward, "accumulate": ["steps", "exit"], "reach": "heads"}
    assert value(file(asking(asked), "m.jani"), "p0") == 3 * 2 * reward


@pytest.mark.parametrize("fun", ["min", "max"])
def test_a_jani_filter_may_take_the_best_initial_state(file, fun):
    assert value(file(asking(HEADS, fun=fun), "m.jani"), "p0") == 1


@pytest.mark.parametrize(
    "asked, cause",
    [
        ({"op": "-", "left": 1, "right": HEADS}, "no filter of one"),
        (
            {"op": "Pmax", "exp": {"op": "F", "exp": {"op": "<", "left": HEADS, "right": HEADS}}},
            "no filter of one",
        ),
        ({"op": "Emin", "exp": "cost", "reach": "heads"}, "accumulates nothing"),
        ({"op": "Emin", "exp": "cost", "reach": "heads", "accumulate": ["time"]}, "nothing"),
    ],
)
def test_a_bad_jani_property_is_refused_and_spoils_no_other(file, asked, cause):
    path = file(asking(HEADS, asked), "m.jani")
    assert (value(path, "p0"), value(path, discount=0.5, sense="min")) == (1, 8)
    with pytest.raises(ModelError, match=cause):
        load(path, query="p1")


def test_a_long_decimal_in_jani_is_kept(file):
    text = asking().replace('{"op": "/", "left": 1, "right": 3}', "0.12345678901234567890123")
    assert value(file(text, "m.jani"), "Pmax=? [F<=1 heads]") == F("0.12345678901234567890123")


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"query": 'Pmax=? [G "top"]'}, "of another kind"),
        ({"query": 'LRAmax=? ["top"]'}, "of another kind"),
        ({"query": 'R{"toil"}max=? [I=3]'}, "of another kind"),
        ({"query": 'P>0.5 [F "top"]'}, "compares with a bound"),
        ({"query": 'Pmax=? [F[2,5] "top"]'}, "bound other than"),
        ({"query": 'Pmax=? [F>=2 "top"]'}, "bound other than"),
        ({"query": 'Pmax=? [F{"toil"}<=5 "top"]'}, "bound other than"),
        ({"query": 'Pmax=? [F<=2.5 "top"]'}, "no whole number"),
        ({"query": 'Pmax=? [F P>0.5 [F "top"]]'}, "another inside"),
        ({"query": 'Pmax=? [F G "top"]'}, "path formula"),
        ({"query": 'filter(max, Pmax=? [F "top"], x=1)'}, "filter"),
        ({"query": 'Pmax=? [F "top" => tired => x=1]'}, "Add brackets"),
        ({"query": 'P=? [F "top"]'}, "min or max"),
        ({"query": 'Rmin=? [F "top"]'}, "reward"),
        ({"query": 'Pmax=? [F "tip"]'}, "tip"),
        ({"query": "Pmax=? [F"}, "Parsing error"),
        ({"query": None}, "needs a question"),
        ({"horizon": 3}, "whole question"),
        ({"constants": "N=3"}, "--const fair="),
        ({"constants": "N=2.5,fair=true"}, "N is of type int"),
        ({"constants": "N=3,fair=1"}, "fair is of type bool"),
        ({"constants": f"{CONSTANTS},M=1"}, "'M' is no constant"),
        ({"constants": f"{CONSTANTS},N=4"}, "twice"),
    ],
)
def test_a_bad_query_or_constant_is_refused_in_silence(file, capfd, options, cause):
    with pytest.raises(ModelError, match=cause):
        load(file(WALK), **{"constants": CONSTANTS, "query": 'Pmax=? [F "top"]'} | options)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("ctmc module m x : bool; [] !x -> 2 : (x'=true); endmodule", "continuous time"),
        ("dtmc module m x : [0..2]; [] true -> (x'=x+1); endmodule", "out-of-bounds"),
        ("dtmc module m x : bool; [] true -> 0.5 : (x'=true); endmodule", "sum to one"),
        ("dtmc module m", "Parsing error"),
    ],
)
def test_a_bad_model_is_refused(file, text, cause):
    with pytest.raises(ModelError, match=cause):
        load(file(text), query="P=? [F false]")


def counter(guard="true", update="0", rest=""):
    return (
        "dtmc module m x : [-1..100] init -1; y : [-9..99] init 0;"
        f"[] x<100 & {guard} -> (x'=x+1) & (y'={update}); endmodule {rest}"
    )


@pytest.mark.parametrize(
    "text, query, place",
    [
        (counter(guard="x*0.1 <= 0.3"), "P=? [F x=4]", "x=3"),
        (counter(update="floor((x+1)*0.29)"), "P=? [F y=29]", "x=99"),
        (counter(update="floor(0.01*(x+1))"), "P=? [F y=1]", "x=99"),
        (counter(), "P=? [F x*x/0.1 = 24010.0]", "x=49"),
        (counter(guard="x+100 != 109.0"), "P=? [F x=10]", "x=9"),
        (counter(rest="const double T = 109.0;"), "P=? [F x+100 = T]", "x=9"),
        (counter(), "P=? [F floor(x*29/100) = 29]", "x=100"),
        (counter(update="floor(mod(x, 101)*0.29)"), "P=? [F y=29]", "x=-1"),
        (counter(rest='label "a" = x*0.1 = 0.3;'), 'P=? [F "a"]', "x=3"),
        (counter(rest="rewards x*0.1 = 0.3 : 1; endrewards"), "R=? [F x=9]", "x=3"),
        (counter(), 'P=? [F !"init" & x*0.1 = 0.3]', "x=3"),
    ],
)
def test_what_storm_gets_wrong_in_doubles_is_refused(file, text, query, place):
    jani = str(stormpy.parse_prism_program(file(text)).to_jani())
    for path in [file(text)] + [file(jani, "m.jani")] * ("mod(" not in text and query[0] == "P"):
        with pytest.raises(ModelError, match=f"in doubles, and gets it wrong at {place}\\. Scale"):
            load(path, query=query)


@pytest.mark.parametrize(
    "update, goal",
    [
        ("floor((29*(x+1) + 0.5)/100)", "y=29"),
        ("floor((x+1)*29/100)", "y=29"),
        ("floor((x+1)/49)", "y=2 & x=98"),
        ("0", "x*0.25 = 0.75"),
        ("min(1, 1/x) = 1 ? 1 : 0", "x=1 & y=1"),  # 1/0 is infinite, as in PRISM
    ],
)
def test_what_it_gets_right_is_taken(file, update, goal):
    assert value(file(counter(update=update)), f"P=? [F {goal}]") == 1


def test_a_definition_that_storm_simplifies_exactly_is_taken(file):
    path = file(counter(update="K", rest="const double T; const int K = floor(T/0.1);"))
    assert value(path, "P=? [F y=3]", constants="T=0.3") == 1


def test_drn_keeps_a_label_that_no_state_has(file, tmp_path):
    with warnings.catch_warnings(action="ignore", category=FormatNotice):
        save(load(file(FAN), query="P=? [F x>4]"), path := tmp_path / "m.drn")
    assert [value(path, reach=label) for label in ("target", "terminal")] == [0, 0]
    assert stormpy.build_model_from_drn[stormpy.Rational](path).labeling.get_labels() == {"init"}


def test_the_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    monkeypatch.delitem(sys.modules, "exactdp.formats.storm")
    with pytest.raises(ModelError, match="extra `storm`"):
        load(file(RETRY), discount=1)


@pytest.mark.parametrize("compression", ["NO_COMPRESSION", "GZIP", "XZ"])
def test_storms_umb_is_read(file, tmp_path, compression):
    program = stormpy.parse_prism_program(file(WALK))
    program, _ = stormpy.instantiate_constants(program, CONSTANTS)
    options = stormpy.BuilderOptions().set_build_all_labels().set_build_all_reward_models()
    options.set_build_state_valuations().set_build_choice_labels()
    packing = stormpy.io.UmbExportOptions()
    packing.compression = getattr(stormpy.io.CompressionMode, compression)
    model = stormpy.build_model(program, options=options)  # in doubles
    stormpy.io.export_to_umb(model, tmp_path / "m.umb", options=packing)
    asked = {"until": "top", "reward": "toil", "discount": 1}
    mdp = load(tmp_path / "m.umb", **asked)
    assert mdp.initial == ["tired=false,x=0"]
    assert mdp == load(file(WALK), constants=CONSTANTS, **asked)


TINY = F(1, 3**50)
LONG = MDP(
    [{"go": [(TINY, 1, -7), (1 - TINY, 0, -7)], "quit": [(1, 0, -(2**70), True)]}, {}], discount=1
)


@pytest.fixture
def umb(tmp_path):
    with warnings.catch_warnings(action="ignore", category=FormatNotice):
        save(LONG, tmp_path / "m.umb")
    return tmp_path / "m.umb"


def test_umb_is_written_exactly(umb):
    assert solve(load(umb, discount=1)).q == solve(LONG).q
    model = stormpy.build_model_from_umb(umb)
    assert [F(str(entry.value)) for entry in model.transition_matrix] == [1 - TINY, TINY, 1, 1, 1]
    rewards = model.reward_models["reward"].state_action_rewards
    assert [F(str(reward)) for reward in rewards] == [-7, -(2**70), 0, 0]
    assert (list(model.initial_states), list(model.labeling.get_states("terminal"))) == (
        [0],
        [1, 2],
    )


@pytest.mark.parametrize(
    "name, change, cause",
    [
        ("index.json", lambda text: text.replace(b"discrete", b"stochastic"), "continuous-time"),
        ("index.json", lambda text: text.replace(b'"#states": 3', b'"#states": 9999999'), "counts"),
        ("index.json", lambda _: b"[]", "does not describe"),
        ("branch-to-target.bin", lambda content: content[:-8], "does not have 40 bytes"),
        ("branch-to-target.bin", lambda content: b"\xff" * len(content), "index past"),
        ("state-to-choices.bin", lambda content: bytes(len(content)), "does not rise"),
        ("branch-to-probability.bin", lambda content: bytes(len(content)), "denominator"),
    ],
)
def test_a_damaged_umb_is_refused(umb, name, change, cause):
    with tarfile.open(umb) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    with tarfile.open(umb, "w") as tar:
        for each, content in (files | {name: change(files[name])}).items():
            member = tarfile.TarInfo(each)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    with pytest.raises(ModelError, match=cause):
        load(umb, discount=1)


def test_a_umb_that_is_cut_short_is_refused(umb):
    umb.write_bytes(umb.read_bytes()[:300])
    with pytest.raises(ModelError, match="no whole tar"):
        load(umb, discount=1)


STUCK = """dtmc
const int K = 1;
module m x : [0..2]; [] x = 0 -> (x'=1); endmodule
rewards "start" x = 0 : 3; [] true : 1; x > 0 : (x = K ? 0 : 5); endrewards
rewards "rest" x = K : 1/2; endrewards
rewards "ever" true : 1; endrewards
"""


@pytest.mark.parametrize(
    "asked",
    [
        {"query": 'R{"rest"}=? [C<=5]'},
        {"query": 'R{"ever"}=? [LRA]'},
        {"reward": "rest", "discount": 0.5},
    ],
)
def test_a_reward_in_a_deadlock_is_refused_since_the_checkers_differ(file, asked):
    with pytest.raises(ModelError, match="PRISM pays for ever"):
        load(file(STUCK), **asked)


@pytest.mark.parametrize(
    ("asked", "value"),
    [
        ({"query": 'R{"start"}=? [C<=5]'}, 4),
        ({"query": 'R{"ever"}=? [F x=1]'}, 1),
        ({"reward": "start", "discount": 0.5}, 4),
        ({"reach": "deadlock"}, 1),
    ],
)
def test_a_deadlock_whose_reward_does_not_count_is_taken(file, asked, value):
    assert solve(load(file(STUCK), **asked)).values[0] == value


STILL = "dtmc module m x : [-7..7]; [] true -> true; endmodule init true endinit\n"


@pytest.mark.parametrize(
    "condition, holds",
    [
        ("mod(x, 3) = 0", lambda x: x % 3 == 0),
        ("func ( mod, x-1, max(1, 2)) = 0", lambda x: x % 2 == 1),
        ("mod(mod(x, 4) - 4, 2) = 0", lambda x: x % 2 == 0),
        ("x % 3 = 0 & -x % 2 = 0", lambda x: x % 6 == 0),
        ("x % min(2, 5) = 0", lambda x: x % 2 == 0),
        ("1 - x % 3 = 1", lambda x: x % 3 == 0),
        ("!x=1 & // no => or ;\n !x<-2", lambda x: x != 1 and x >= -2),
        ("x>0 | x=-1 <=> x<3 & x>-4", lambda x: (x > 0 or x == -1) == (-4 < x < 3)),
        ("x>0 ? !x=2 : x<-2 => x=-5", lambda x: x != 2 if x > 0 else x >= -2 or x == -5),
    ],
)
@pytest.mark.parametrize(
    "frame",
    [
        STILL + 'label "goal" = {};',
        STILL + 'formula f = {}; label "goal" = f;',
        "dtmc module m x : [-7..7]; b : bool; [go] {} -> (b'=true); endmodule\n"
        'init !b endinit label "goal" = b;',
        "dtmc module m x : [-7..7]; b : bool; [] true -> 1/2 : (b'={}) & (x'=x) + 1/2 : true;"
        'endmodule init !b endinit label "goal" = b;',
    ],
)
def test_an_expression_in_a_model_means_what_it_does_in_prism(file, frame, condition, holds):
    mdp = load(file(frame.format(condition)), reach="goal")
    values = solve(mdp).values
    found = {s for s in mdp.initial if values[mdp.index(s)]}
    assert {s.removesuffix(",b=false").removeprefix("b=false,") for s in found} == {
        f"x={x}" for x in range(-7, 8) if holds(x)
    }


def test_a_negative_multiple_has_no_remainder_in_a_query_a_constant_or_jani(file):
    assert value(file(counter()), "P=? [x<1 U mod(x-2, 3) = 0 & x<0]") == 1
    assert value(file(counter(update="K", rest="const K = mod(-4, 2);")), "P=? [F y>0]") == 0
    model = json.loads(str(stormpy.parse_prism_program(file(counter(update="77"))).to_jani()))
    remainder = {"op": "%", "left": {"op": "*", "left": -3, "right": "x"}, "right": 3}
    text = json.dumps(model).replace('"value": 77', f'"value": {json.dumps(remainder)}')
    assert "%" in text
    assert value(file(text, "m.jani"), "P=? [F y>0]") == 0


def test_a_name_or_a_plus_beside_a_rewritten_expression_keeps_its_meaning(file):
    path = file(counter(update="!x=9999 ? 7 : U-1", rest="const U = 5;"))
    assert value(path, "P=? [F y=7]") == 1
    path = file(
        "dtmc module m x : [0..2]; [] x=0 -> 1/4 : (x'=1) + !x=1 ? 3/4 : 0 : (x'=2); endmodule"
    )
    assert value(path, "P=? [F x=2]") == F(3, 4)


def test_a_program_that_ignores_its_children_can_load(file):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert value(file(counter(update="mod(x, 2)")), "P=? [F y=1]") == 1
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_a_chain_of_implications_in_a_model_needs_brackets(file):
    with pytest.raises(ModelError, match="x=1=>x=2=>x=3' can be grouped in two ways"):
        load(file(counter(rest='label "a" = x=1 => x=2 => x=3;')), reach="a")


def test_an_error_after_a_rewritten_expression_has_its_line(file):
    with pytest.raises(ModelError, match="error at 5:"):
        load(file(STILL + 'label "a" = !x=1\n& // note\n x>0;\nlabel "b" = ;'), reach="a")


@pytest.mark.parametrize(
    "text",
    [
        "dtmc const N; module m x : bool; [] !x -> 1/N : (x'=true) + 1-1/N : true; endmodule",
        counter(rest="const N; rewards true : 1/(x+N); endrewards"),
    ],
)
def test_a_division_by_zero_is_an_error(file, text):
    with pytest.raises(ModelError, match="divides by zero"):
        load(file(text), constants="N=0", discount=0.5)


ENDLESS = "dtmc const N=1; module m x : [0..2000000000]; [] true -> 1/N : (x'=x+1); endmodule"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere SIGIO ends no process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_storm_stops_with_its_caller(file, tmp_path, stop):
    script = (
        "import exactdp, os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.register_at_fork(after_in_child=lambda: print(flush=True))\n"
        "try: exactdp.load(sys.argv[1], discount=0.5)\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    command, env = [sys.executable, "-c", script, file(ENDLESS)], os.environ | {"TMPDIR": tmp_path}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True) as caller:
        caller.stdout.readline()
        time.sleep(0.5)
        caller.send_signal(stop)
        # The output ends only when the child has ended too.
        assert caller.communicate(timeout=30)[0] == "interrupted\n" * (stop == signal.SIGINT)


STEPS = "module m x : [0..3]; [] true -> (x'=func(min, x+1, 3)); endmodule"


@pytest.mark.parametrize(
    "text",
    ["{}", "probabilistic {}", "const int N=1;\nnondeterministic {}", "{} mdp", "// pta\n{}"],
)
def test_the_type_may_be_old_or_late_or_left_out(file, text):
    assert value(file(text.format(f'{STEPS} label "stochastic" = x=3;')), "Tmax=? [F x=3]") == 3


def test_the_old_name_for_continuous_time_is_refused(file):
    with pytest.raises(ModelError, match="continuous time"):
        load(file(f"stochastic {STEPS}"), query="T=? [F x=3]")


@pytest.mark.parametrize("asked", ["Tmin=? [F x=K]", '"named": Tmax=? [C<=K]', "R{2}max=? [C<K]"])
def test_a_query_may_declare_a_constant(file, asked):
    path = file(f'{STEPS} rewards "a" true : 1; endrewards rewards "b" true : 2; endrewards')
    assert value(path, f"const int K; {asked}", constants="K=2") == 2
    with pytest.raises(ModelError, match="no value for the constant K"):
        load(path, query=f"const int K; {asked}")


@pytest.mark.parametrize("asked", ["Pmax=? [F<=x x=3]", "Tmax=? [C<=max(1, x)]"])
def test_a_variable_is_no_step_bound(file, asked):
    with pytest.raises(ModelError, match="variable in its bound"):
        load(file(STEPS), query=asked)


def test_a_jani_reward_may_be_a_variable_of_the_state(file):
    asked = {"op": "Emin", "exp": "n", "accumulate": ["steps"], "step-instant": 3}
    model = json.loads(asking(asked, asked | {"reach": "heads"}))
    bounded = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": 9}
    model["variables"].append({"name": "n", "type": bounded, "initial-value": 7})
    path = file(json.dumps(model), "m.jani")
    assert value(path, "p0") == 21
    for query, cause in ("p1", "at most one end"), ('R{"n"}min=? [C<=3]', "no transient variable"):
        with pytest.raises(ModelError, match=cause):
            load(path, query=query)


def test_storms_results_are_read_by_their_variables(file):
    mdp = load(file(WALK), constants=CONSTANTS, query='Pmax=? [F<=3 "top"]')
    records = []
    for state, worth in zip(mdp.states, solve(mdp).values, strict=True):
        pairs = [part.split("=") for part in reversed(state.split(","))]
        records.insert(0, {"l": [], "s": {k: json.loads(x) for k, x in pairs}, "v": float(worth)})
    assert verify(mdp, values=read_answer(mdp, file(json.dumps(records), "r.json"), "values")).ok


@pytest.mark.parametrize("asked", ['Pmax=? [x=0 U "deadlock"]', 'P=? [x=0 U<=1 "deadlock"]'])
def test_a_deadlock_is_found_where_the_left_side_fails(file, asked):
    assert value(file(STUCK), asked) == 1


@pytest.mark.parametrize("asked", [{"discount": 0.5}, {"horizon": 5}])
def test_a_paid_deadlock_counts_short_of_the_goal(file, asked):
    path = file(STUCK + 'label "far" = x=2; label "near" = x=1;')
    with pytest.raises(ModelError, match="PRISM pays for ever"):
        load(path, reward="ever", until="far", **asked)
    assert value(path, reward="ever", until="near", **asked) == 1
    assert value(path, reward="ever", terminal_states="deadlock", **asked) == 1
    assert value(path, reward="ever", until="far", discount=1) == inf


def paying(amount, rest=""):
    return f"{rest} {STEPS} rewards x=0 : {amount}; endrewards"


@pytest.mark.parametrize(
    "text, cause",
    [
        (paying("0.5/pow(3,39)"), r"pow\(3, 39\) is above"),
        (paying("pow(3.0,39) + pow(-3,N)", "const N;"), r"pow\(-3, 5001\) is above"),
        (paying("f*f", "const K=pow(2,40); formula f=K;"), r"1099511627776\*1099511627776 is"),
        (paying("floor(1e20)"), "floor"),
        (paying("pow(3,K)", "const bool b=true; const K=b&1<2 ? 39 : 1;"), "above"),
        (paying("1/pow(3,k)", "global k:[0..40] init 39;"), "above"),
        (paying("H", "const N; const int H=N/2;"), "H is an integer, but its value is 5001/2"),
        (counter(update="(x+3)/2"), "y is an integer, but an update of it divides"),
        (counter(update="x<0 ? 0 : -h", rest="formula h=x/2;"), "y is an integer"),
        ("const N; global g:[-1..N-1] init N;" + STEPS, r"starts at 5001, .* \[-1..5000\]"),
        ("const A=B+1; const B=A;" + STEPS, "defined by itself"),
    ],
)
def test_an_integer_that_storm_would_spoil_is_refused(file, text, cause):
    with pytest.raises(ModelError, match=cause):
        load(file(text), constants="N=5001" * ("const N" in text), discount=0.5)


@pytest.mark.parametrize(
    "text, amount",
    [
        (paying("pow(3.0,39)"), 3**39),
        (paying("pow(b,39)", "const double b=3;"), 3**39),
        (paying("1e10*10000000000"), 10**20),
        (paying("pow(-1,5001) + H", "const int H=6/2;"), 2),
        (paying("a", "const double a=b/2; const int b=c+1; const c=2;"), F(3, 2)),
        (STEPS + " rewards endrewards", 0),
        (paying("interval<10 ? pow(2,interval) : 3", "const interval=60;"), 3),
    ],
)
def test_an_exact_constant_is_taken(file, text, amount):
    assert value(file(text), "R{1}min=? [F x=1]") == amount


def binary(operator, left, right):
    return {"op": operator, "left": left, "right": right}


def element(index):
    return {"op": "aa", "exp": "v", "index": index}


def stepping(cost=0, guard=True, changes=(), **more):
    """x goes from 0 to 2, and each step pays `cost`. The array v is [4, 5], and t is 7."""
    small = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": 9}
    model = json.loads(
        asking({"op": "Emin", "exp": "cost", "accumulate": ["steps"], "reach": binary("=", "x", 2)})
    )
    pair = {"op": "av", "elements": [4, 5]}
    model["features"] += ["arrays", "derived-operators", "functions"]
    model["functions"] = [{"name": "f", "type": "int", "parameters": [], "body": "t"}]
    model["variables"] += [
        {"name": "x", "type": small, "initial-value": 0},
        {"name": "v", "type": {"kind": "array", "base": small}, "initial-value": pair},
        {"name": "t", "type": "int", "initial-value": 0, "transient": True},
    ]
    steps = [{"ref": "x", "value": binary("+", "x", 1)}, {"ref": "cost", "value": cost}, *changes]
    edge = {"guard": {"exp": guard}, "destinations": [{"location": "l", "assignments": steps}]}
    model["automata"][0]["edges"] = [edge | {"location": "l"} | more]
    model["automata"][0]["locations"][0]["transient-values"] = [{"ref": "t", "value": 7}]
    return json.dumps(model)


@pytest.mark.parametrize(
    "cost, total",
    [
        ({"op": "sgn", "exp": binary("-", "x", 1)}, -1),
        ({"op": "sgn", "exp": binary("*", "x", 0.5)}, 1),
        ({"op": "trc", "exp": binary("+", "x", 2.5)}, 2 + 3),
        ({"op": "trc", "exp": binary("-", "x", 2.5)}, -2 - 1),
        (2**64 + 1, 2**65 + 2),
        (element("x"), 4 + 5),
        (
            {
                "op": "ite",
                "if": binary("<", "x", 1),
                "then": element(binary("+", "x", 1)),
                "else": 1,
            },
            6,
        ),
    ],
)
def test_an_expression_means_what_it_does_in_jani(file, cost, total):
    guard = binary("∨", binary("=", "x", 0), binary("≤", element(binary("-", "x", 1)), 4))
    mdp = load(file(stepping(cost, guard), "m.jani"), query="p0")
    assert solve(mdp).value(*mdp.initial) == total
    assert "array" not in mdp.states[0]


@pytest.mark.parametrize(
    "text, cause",
    [
        (stepping({"constant": "π"}), "irrational"),
        (stepping(binary("*", 2**40, 2**40)), "above 2"),
        (stepping(guard=binary("=", "t", 7)), "'t' in its guard"),
        (stepping(guard=binary("=", {"op": "call", "function": "f", "args": []}, 7)), "its guard"),
        (stepping(assignments=[{"ref": "heads", "value": True}]), "'heads', which is not"),
        (stepping().replace('"t"', '"init"'), "its own label"),
        (stepping(element(binary("+", "x", 1))), "automaton coin reads past the end"),
        (stepping(guard=binary("<", 0, element(binary("-", "x", 1)))), "past the end"),
        (stepping(changes=[{"ref": "t", "value": element("x"), "index": 1}]), "past the end"),
        (stepping(changes=[{"ref": element("x"), "value": 10}]), "outside its range"),
        (stepping(changes=[{"ref": element(0), "value": binary("/", "x", 2)}]), "divides"),
        (stepping().replace("[4, 5]", "[4, 10]"), "v starts at 10"),
    ],
)
def test_jani_that_storm_would_misread_is_refused(file, text, cause):
    with pytest.raises(ModelError, match=cause):
        load(file(text, "m.jani"), query="p0")


def test_a_long_table_is_taken(file):
    table = "".join(f"x={i} ? {min(i + 1, 3)} : " for i in range(1200))
    assert (
        value(file(f"module m x : [0..3]; [] true -> (x'={table}0); endmodule"), "Tmin=? [F x=3]")
        == 3
    )


def test_the_reward_of_a_deadlock_is_told_from_zero_exactly(file):
    stuck = "module m x : [0..3]; [] x<3 -> (x'=x+1); endmodule rewards true : {}; endrewards"
    assert value(file(stuck.format("0.1*x-0.3")), "Rmin=? [C<=6]") == F(-3, 5)
    with pytest.raises(ModelError, match="PRISM pays for ever"):
        load(file(stuck.format("1e-400")), query="Rmin=? [C<=6]")


def test_an_automaton_may_have_two_instances(file):
    model = json.loads(stepping(1, binary("=", "done", False), [{"ref": "done", "value": True}]))
    model["automata"][0]["locations"] = [{"name": "l"}]
    model["automata"][0]["variables"] = [{"name": "done", "type": "bool", "initial-value": False}]
    model["system"]["elements"] *= 2
    assert value(file(json.dumps(model), "m.jani"), "p0") == 2


def test_a_guard_reads_its_array_before_a_partner_assigns(file):
    model = json.loads(stepping(1, action="go"))
    late = {"location": "l", "assignments": [{"ref": "heads", "value": True, "index": 1}]}
    guard = {"exp": binary("<", 0, element("x"))}
    edge = {"location": "l", "action": "go", "guard": guard, "destinations": [late]}
    model["automata"] += [
        model["automata"][0] | {"name": "b", "locations": [{"name": "l"}], "edges": [edge]}
    ]
    model["system"] = {
        "elements": [{"automaton": "coin"}, {"automaton": "b"}],
        "syncs": [{"synchronise": ["go", "go"]}],
    }
    assert value(file(json.dumps(model | {"actions": [{"name": "go"}]}), "m.jani"), "p0") == 2


def test_a_jani_average_is_not_counted_twice(file):
    share = {"op": "Smax", "exp": {"op": "ite", "if": "heads", "then": 1, "else": 0}}
    text = asking(share | {"accumulate": ["exit"]}, {"op": "Smax", "exp": "cost"}, share)
    assert [value(file(text, "m.jani"), query) for query in ("p0", "p1")] == [1, 3 + 1]
    for query in "p1", "p2", 'R{"cost"}max=? [LRA]':
        path = file(text.replace('"initial-value": 0', '"initial-value": 2'), "m.jani")
        with pytest.raises(ModelError, match="may count twice"):
            load(path, query=query)


COINS = """dtmc formula half = whole / 2; const double p = 1 - half * half; formula whole = 2 - 1;
module a x : [0..2]; [toss] x=0 -> p : (x'=1) + 1-p : (x'=2); endmodule
module b = a [x=y] endmodule
"""


@pytest.mark.parametrize("system", ["", "system a || b endsystem", "system\n(b||a)\nendsystem"])
def test_a_constant_may_use_a_formula_and_a_system_may_be_the_default(file, system):
    mdp = load(file(COINS + system), query="P=? [F<=1 x=1 & y=1]")
    assert solve(mdp).value(*mdp.initial) == F(9, 16)


@pytest.mark.parametrize("system", ["a ||| b", "a", "a |[toss]| b", "(a || b) / {toss}"])
def test_any_other_system_is_refused(file, system):
    with pytest.raises(ModelError, match="Leave it out, and give actions"):
        load(file(f"{COINS} system {system} endsystem"), query="P=? [F x=1]")


def test_a_constant_cannot_depend_on_the_state(file):
    with pytest.raises(ModelError, match=r"Error in line 1: .* unknown identifiers: x"):
        load(file(COINS.replace("2 - 1", "x")), query="P=? [F x=1]")
