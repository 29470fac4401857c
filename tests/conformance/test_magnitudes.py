"""Hidden limits: those that the decades reach, and those that only the solver's code betrays."""

import time
from functools import cache, partial

import numpy as np
import pytest

import exactdp
from exactdp.conformance.constants import constants_of
from tests.criterion_solvers import backward_induction
from tests.faulty_solvers import as_arrays, improve

pytestmark = pytest.mark.usefixtures("as_a_script")
QUICK = {"examples": 0, "discounts": [0.5, 0.99], "shrink": False}
HORIZON = {"criterion": "horizon", "returns": "values", "max_states": 2, "examples": 0}
LIMIT = 77


def with_rows(change):
    return lambda P, g: improve(*as_arrays({s: {a: change(P[s][a]) for a in P[s]} for s in P}), g)


def masks_absent_actions(P, discount):
    T, R = as_arrays(P)
    return improve(T, np.where(np.isinf(R), float("-1e5"), R), discount)  # text is not read


def drops_rare_moves(P, discount):
    T, R = as_arrays(P)
    return improve(T * (float("1e-8") < T), R, discount)


@pytest.mark.parametrize(
    ("solver", "case"),
    [
        (masks_absent_actions, "negative-values-1e+06"),
        (drops_rare_moves, "probabilities-1e-08"),
        (with_rows(lambda row: row[: int("1024")]), "repeated-outcomes-1250"),
        (with_rows(lambda row: [o for o in row if o[2] != -17]), "constant-negative-values-17"),
        (lambda P, g: improve(*as_arrays(P), g, rounds=150), "constant-rounds-155"),
        (lambda P, g: improve(*as_arrays(P), g * (len(P) <= 300)), "constant-states-302"),
    ],
)
@pytest.mark.half_long
def test_a_hidden_limit_is_caught(solver, case):
    [failure] = exactdp.check(solver, **QUICK).failures
    assert failure.kind == "wrong" and case in failure.cases


def test_a_clamped_discount_is_probed_beyond_the_usual_ones():
    def solver(P, discount):
        return improve(*as_arrays(P), min(discount, 0.9995))

    [failure] = exactdp.check(solver, max_states=2, examples=0).failures
    assert failure.cases == ("constant-discounts-0.99975",)


def test_a_solver_that_is_too_slow_for_a_large_case_passes_and_is_told():
    def solver(P, discount):
        time.sleep(99 * (len(P) > 400))
        return improve(*as_arrays(P), discount)

    result = exactdp.check(solver, timeout=1, max_actions=3, **QUICK)
    assert result.ok and "constant-states-402" in result.unfinished
    assert "took too long" in str(result)


def test_constants_are_found_wherever_code_keeps_them():
    class Base:
        mask = -11.5

    class Solver(Base):
        def __init__(self):
            self.settings = {"cap": 12}

        def run(self, tolerance=13e-3, *, rounds=np.int64(14)):  # noqa: B008
            return helper() + LIMIT + held

    @cache
    def helper():
        return [x * 15 for x in np.linalg.matrix_rank(0)]

    held = 16
    found = constants_of(partial(Solver().run, rounds=17))
    assert set(found) == {11.5, 12, 13e-3, 14, 15, 16, 17, LIMIT}


@pytest.mark.parametrize("cap", [300, 1200])
@pytest.mark.half_long
def test_a_cap_on_the_horizon_is_probed(cap):
    def solver(P, discount, horizon):
        return backward_induction(P, discount, min(horizon, cap))[0][0]

    [failure] = exactdp.check(solver, **HORIZON).failures
    assert failure.cases == (f"constant-horizon-{cap + 2}",)


def test_a_solver_that_recurses_too_deep_for_a_probe_passes_and_is_told():
    def solver(P, discount, horizon, unused=2000):
        if not horizon:
            return np.zeros(len(P))
        T, R = as_arrays(P)
        return (R + discount * T @ solver(P, discount, horizon - 1)).max(axis=1)

    result = exactdp.check(solver, **HORIZON)
    assert result.ok and result.unfinished == ("constant-horizon-2002",)
