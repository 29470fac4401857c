"""`episodic=True`: its cases are fair, and the faults of discount 1 are caught and named."""

import hashlib
import json

import pytest

import exactdp
from exactdp import MDP
from exactdp.conformance import discounted, suite, total
from exactdp.conformance.layouts import fit
from exactdp.conformance.options import Options
from exactdp.conformance.suite import select
from exactdp.formats.suite import write_vectors
from tests import brute_force
from tests import episodic_solvers as solvers
from tests.faulty_solvers import FAULTY, iterate

pytestmark = pytest.mark.usefixtures("as_a_script")
ONLY = {"episodic": True, "discounts": [1]}
NAMES = [case.name for case in total.episodic_cases(harsh=True)]


def problems(**options):
    return select(Options.of({"examples": 0, **options})).problems


def found(result):
    return [(f.kind, *(each.name for each in f.report.diagnoses)) for f in result.failures]


def test_the_cases_are_added_and_change_only_with_the_version():
    before, after = (problems(layout="json", max_states=2, episodic=e) for e in (False, True))
    assert [p.arguments for p in after if p.mdp.discount < 1] == [p.arguments for p in before]
    added = problems(layout="json", harsh=True, **ONLY)
    assert [p.case.name for p in added] == NAMES and {p.mdp.discount for p in added} == {1}
    text = "".join(p.case.name + p.arguments["text"] for p in added)
    assert (suite.VERSION, hashlib.sha256(text.encode()).hexdigest()[:12]) == (3, "a0d57641229b")


def test_default_cases_have_one_finite_answer_under_both_meanings():
    for problem in problems(**ONLY, max_states=3, examples=50):
        table = [list(actions.values()) for actions in problem.mdp.table().values()]
        for endless in "total", "forbidden":
            assert brute_force.optimal_totals(table, "max", endless) == (problem.exact.values, True)
        assert not problem.exact.values.infinite.any()


@pytest.mark.parametrize("layout", ["mdp", "sat,sa", "tas,ast", "pairs"])
def test_every_layout_has_every_case(layout):
    in_table = {problem.case.name: problem.exact.values for problem in problems(**ONLY)}
    fitted = problems(layout=layout, **ONLY)
    assert [problem.case.name for problem in fitted] == list(in_table)
    for problem in fitted:
        expected = list(map(float, in_table[problem.case.name]))
        assert list(problem.exact.values[: len(expected)]) == pytest.approx(expected, rel=1e-12)
        assert fit(problem.model, Options(layout=layout)) == problem.model


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (solvers.value_iteration, {}),
        (solvers.policy_iteration, {"returns": "_,policy"}),
        (solvers.linear_programme, {}),
        (solvers.on_arrays, {"layout": "sat,sa"}),
        (solvers.for_costs, {"sense": "min"}),
        (solvers.evaluator, {"evaluates": "stochastic"}),
        (exactdp.solve, {"layout": "mdp", "returns": "values,policy,q", "harsh": True, "rtol": 0}),
    ],
)
@pytest.mark.half_long
def test_careful_solvers_pass(solver, options):
    result = exactdp.check(solver, **ONLY, max_states=17, **options)
    result.raise_if_failed()
    assert len(result.cases) > 80 and "episodic" in str(result)


@pytest.mark.parametrize(
    ("solver", "expected"),
    [
        (solvers.best_reward_start, [("crash", "improper-start")]),
        (solvers.greedy_loop, [("wrong", "greedy-loop")]),
        (solvers.wrong_fixed_point, [("wrong", "wrong-fixed-point")]),
        (solvers.residual_as_error, [("wrong", "stopped-early", "residual-as-error")]),
        (iterate, [("wrong", "greedy-loop"), ("wrong", "wrong-fixed-point")]),
    ],
)
def test_each_fault_is_caught_named_and_shrunk(solver, expected):
    result = exactdp.check(solver, **ONLY, max_states=13)
    assert found(result) == expected
    for failure in result.failures:
        assert len(failure.mdp.states) <= 3 and not failure.mdp.adjustments
        with pytest.raises((exactdp.VerificationError, ValueError), match=r"FAILED|Singular"):
            exec(failure.snippet, {})
    if solver is solvers.residual_as_error:
        assert "haddad-monmege-6" in result.failures[0].cases


def test_a_fault_at_every_discount_is_still_named_beside_those_of_loops():
    solver = FAULTY["duplicates-overwritten"].solver
    result = exactdp.check(solver, episodic=True, discounts=[0.5], max_states=4, examples=0)
    names = {name for _, *names in found(result) for name in names}
    assert names == {"duplicates-overwritten", "greedy-loop", "wrong-fixed-point"}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda p, t, r, ends, _: (p, t, r * (not ends), ends), "terminal-reward-dropped"),
        (lambda p, t, r, _, last: (p, t, r, t in last), "ending-marks-state"),
    ],
)
def test_one_fault_is_one_finding_although_loops_hold_any_value(change, name):
    result = exactdp.check(solvers.with_outcomes(change), returns="values", **ONLY, max_states=5)
    assert found(result) == [("wrong", name)]


def test_a_discount_just_below_one_is_not_taken_for_a_wrong_fixed_point():
    def solver(P, _):
        return exactdp.solve(MDP(P, 0.9999)).values

    result = exactdp.check(solver, returns="values", **ONLY, max_states=5)
    assert found(result) == [("wrong", "discount-not-passed")]
    assert "lure-even" in result.failures[0].cases


def only(*names):
    others = [case.name for case in discounted.fixed_cases(harsh=True, dense=False)] + NAMES
    return {"skip": set(others) - set(names), "episodic": True, "harsh": True, "examples": 0}


@pytest.mark.parametrize(
    ("solver", "case", "expected"),
    [
        (solvers.first_action_start, "total-toll-6", ("crash", "improper-start")),
        (solvers.endless_evaluation, "plain", ("hang", "improper-start")),
        (solvers.sweep_count, "plain", ("crash", "discount-edge")),
        (solvers.threshold_of_zero, "plain", ("hang", "discount-edge")),
    ],
)
@pytest.mark.half_long
def test_a_crash_or_a_hang_is_named_by_the_cases_that_pass(solver, case, expected):
    cases = only("plain", "one-step", "dear-loop", "cheap-loop", case)
    result = exactdp.check(solver, **cases, timeout=0.5, shrink=False)
    assert found(result) == [expected]
    assert f"Diagnosis: {result.failures[0].report.diagnoses[0]}" in str(result)


def test_a_crash_at_every_discount_gets_no_such_name():
    cases = only("plain", "one-step", "dear-loop", "cheap-loop")
    assert found(exactdp.check(lambda P, discount: 1 / 0, **cases, shrink=False)) == [("crash",)]


def test_harsh_cases_ask_for_resting_and_for_infinite_values():
    result = exactdp.check(solvers.policy_iteration, **ONLY, harsh=True, examples=0)
    assert found(result) == [("wrong", "never-ending-meaning"), ("crash",)]
    assert "rest" in result.failures[0].cases and "paying-loop" in result.failures[1].cases
    assert "leave out harsh=True" in str(result.failures[0])
    json.dumps(result.to_json(), allow_nan=False)


def test_models_of_ones_own_keep_their_meaning():
    table = [[[(1, 0, 0)], [(1, 0, -1, True)]]]
    models = [MDP(table, 1, must_end=True)]
    exactdp.check(solvers.policy_iteration, models=models).raise_if_failed()
    [failure] = exactdp.check(solvers.value_iteration, models=models).failures
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {})
    with pytest.raises(exactdp.InputError, match="cannot be written"):
        exactdp.check(solvers.on_arrays, "sat,sa", models=models)
    with pytest.raises(exactdp.ModelError, match="Model 1: State"):
        exactdp.check(iterate, models=MDP([[[(1, 1, 1)]], [[(1, 0, -1)]]], 1))


def test_vectors_are_plain_json(tmp_path):
    write_vectors(tmp_path, harsh=True, episodic=True)
    for name in NAMES:
        text = (tmp_path / "answers" / f"{name}.json").read_text()
        answer = json.loads(text, parse_constant=pytest.fail)
        mdp = exactdp.load(tmp_path / "models" / f"{name}.json")
        exactdp.certify(mdp, answer["values"], answer["policy"])
        assert name != "pit" or answer["rounded_values"] == [-3, "-inf"]


test_as_pytest_cases = exactdp.as_tests(solvers.policy_iteration, **ONLY, max_states=1, examples=0)
