"""Crashes, hangs, kept state and misfits; and the places from which `check` is called."""

import os
import pickle
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from threading import Lock

import numpy as np
import psutil
import pytest

import exactdp
from exactdp.conformance.command import NamedFunction
from tests.faulty_solvers import FAULTY, as_arrays, improve

pytestmark = pytest.mark.usefixtures("as_a_script")
FEW = {"examples": 0, "max_states": 2, "max_actions": 260, "discounts": [0.5, 0.9]}
SOLVER = """
def sweep(P, V, g):
    q = lambda outcomes: sum(p * (r + g * V[t] * (not e)) for p, t, r, e in outcomes)
    return [max(map(q, P[s].values())) for s in P]

def solver(P, g):
    V = [0.0] * len(P)
    for _ in range(60):
        V = sweep(P, V, g)
    return V
"""
OPTIONS = "returns='values', discounts=[0.5], max_states=2"


def right(P, discount):
    return improve(*as_arrays(P), discount)


def fails_when_pasted(failure, solver):
    with pytest.raises((AssertionError, ZeroDivisionError)):
        exec(failure.snippet, {"solver": solver})


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit("no"), "SystemExit: no"),
        (lambda: os._exit(7), "exit status 7"),
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), "Segmentation fault"),
    ],
)
@pytest.mark.half_long
def test_a_crash_is_a_finding_and_the_run_goes_on(mishap, words):
    def solver(P, discount):
        print("chatter", flush=True)
        os.write(2, b"\xff chatter")
        if len(P[0]) == 130:
            mishap()
        V, policy = right(P, discount)
        return V + (discount == 0.9), policy

    wrong, crash = exactdp.check(solver, **FEW).failures
    assert (wrong.kind, crash.kind) == ("wrong", "crash")
    assert words in str(crash.report)
    assert not crash.report.ok and not crash.report.diagnoses
    assert len(crash.mdp.actions(0)) == 130
    fails_when_pasted(crash, solver)


def test_a_hang_is_apart_from_wrong_answers_and_says_where():
    def solver(P, discount):
        while len(P[0]) > 200:
            pass
        V, policy = right(P, discount)
        return -V, policy

    result = exactdp.check(solver, timeout=0.5, warmup=1, **FEW)
    assert [failure.kind for failure in result.failures] == ["wrong", "hang"]
    assert result.hangs == result.failures[1:]
    assert "in solver" in str(result.hangs[0].report)
    fails_when_pasted(result.hangs[0], solver)


def test_tie_cycling_is_a_hang_on_a_tiny_model():
    result = exactdp.check(FAULTY["tie-cycling"].solver, "sat,sa", timeout=0.3, **FEW)
    [hang] = result.failures
    assert hang.kind == "hang" and not result.ok
    assert hang.mdp.action_sets == ((0, 1),)


@pytest.mark.parametrize("solver", [lambda P, g: time.sleep(999), lambda P, g: os.abort()])
def test_a_solver_that_never_returns_is_given_up(solver):
    result = exactdp.check(solver, timeout=0.2, warmup=0.5, shrink=False)
    assert len(result.failures) == 1
    assert len(result.unfinished) > len(result.cases) - 5
    assert f"; {len(result.unfinished)} more did not finish" in str(result).splitlines()[0]


def test_warming_up_is_paid_once_and_is_not_timed(tmp_path):
    compiled = []

    def solver(P, discount):
        if not compiled:
            compiled.append(time.sleep(1.5))
            (tmp_path / str(os.getpid())).touch()
        return right(P, discount)

    assert exactdp.check(solver, timeout=1, **FEW).ok
    assert len(list(tmp_path.iterdir())) == 1


def test_kept_state_is_shown_with_the_earlier_call():
    def solver(P, discount, cache={}):  # noqa: B006
        return cache.setdefault(repr(P), right(P, discount))

    [failure] = exactdp.check(solver, max_states=4, examples=0).failures
    assert failure.kind == "stateful"
    assert not failure.report.diagnoses
    fails_when_pasted(failure, solver)
    exec(failure.snippet, {"solver": right})


def test_chance_is_not_taken_for_kept_state():
    def solver(P, discount, calls=[]):  # noqa: B006
        calls.append(os.urandom(1)[0])
        return None if len(calls) > 1 and calls[-1] % 2 else right(P, discount)

    [failure] = exactdp.check(solver, max_states=2, examples=0).failures
    assert failure.kind == "random" and "unseeded" in str(failure)


def sorts_pairs(P, R, states, actions, discount):
    solution = exactdp.solve(exactdp.MDP.from_pairs(P, R, states, actions, discount))
    states.sort()
    return solution


def pops_outcomes(P, discount):
    answer = right(P, discount)
    P[0][0].pop()
    return answer


@pytest.mark.parametrize(
    ("solver", "layout", "place"),
    [(sorts_pairs, "pairs", "states[0] was 1"), (pops_outcomes, "gymnasium", "P[0][0] was")],
)
def test_changing_the_input_is_a_fault(solver, layout, place):
    [failure] = exactdp.check(solver, layout, **FEW).failures
    assert failure.kind == "mutated"
    assert place in str(failure.report)
    fails_when_pasted(failure, solver)


@pytest.mark.parametrize(
    ("answer", "returns", "words"),
    [
        (lambda V, policy: V, None, "returns='values'"),
        (lambda V, policy: V.tolist(), None, "returns='values'"),
        (lambda V, policy: (policy, V), None, "returns='policy,values'"),
        (lambda V, policy: (V, policy), "values", "returns='values,policy'"),
        (lambda V, policy: (V, policy, 12), None, "returns='values,policy,_'"),
        (lambda V, policy: None, "values", "Return the answer"),
        (lambda V, policy: (V, None), None, "None cannot be the policy"),
        (lambda V, policy: (np.append(V, 0), policy), None, "Wrong shape"),
        (lambda V, policy: (V * np.nan, policy), None, "NaN"),
        (lambda V, policy: (V, policy + 1000), None, "not available"),
    ],
)
def test_a_misfit_is_one_finding_with_a_cure(answer, returns, words):
    result = exactdp.check(lambda P, g: answer(*right(P, g)), returns=returns, **FEW)
    [failure] = result.failures
    assert words in str(failure)


def one_hot(P, policy):
    return np.eye(max(map(len, P.values())))[policy]


@pytest.mark.parametrize(
    ("answer", "returns"),
    [
        (lambda P, V, policy: (one_hot(P, policy), 3, V[:, None]), "policy, _, values"),
        (lambda P, V, policy: {"policy": dict(enumerate(policy)), "values": iter(V)}, None),
        (lambda P, V, policy: [tuple(V), list(policy)], None),
        (lambda P, V, policy: tuple(V), "values"),
    ],
)
def test_answers_in_usual_forms_pass(answer, returns):
    exactdp.check(lambda P, g: answer(P, *right(P, g)), returns=returns, **FEW).raise_if_failed()


def test_the_wrong_layout_gets_a_hint():
    result = exactdp.check(lambda P, R, discount: None, **FEW)
    assert "the call is solver(P, discount)" in str(result)


def test_an_unpicklable_solver_is_refused():
    lock = Lock()
    with pytest.raises(exactdp.InputError, match="cannot be sent"):
        exactdp.check(lambda P, discount: lock)


def test_runs_repeat_and_change_no_global_state():
    before = random.getstate(), pickle.dumps(np.random.get_state())
    solver = FAULTY["rewards-clipped"].solver
    with ThreadPoolExecutor(2) as executor:
        first, second = (
            exactdp.check(solver, **FEW),
            exactdp.check(solver, executor=executor, **FEW),
        )
    assert str(first) == str(second) == str(pickle.loads(pickle.dumps(first)))
    assert before == (random.getstate(), pickle.dumps(np.random.get_state()))


def python(*arguments, folder, **how):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **how)


def test_a_script_stdin_and_an_import_give_one_result_and_leave_nothing(tmp_path):
    source = SOLVER + dedent(f"""
        import exactdp, functools
        @functools.cache
        def bias(n):
            return n and bias(n - 1) + 0.5
        result = exactdp.check(lambda P, g: [v + bias(1) for v in solver(P, g)], {OPTIONS})
        print(str(result).partition("To see it again")[0])  # which names the solver as it can
        print(result.failures[0].cases, "hypothesis" in __import__("sys").modules)
    """)
    (tmp_path / "script.py").write_text(source)
    runs = [
        python("script.py", folder=tmp_path),
        python("-", folder=tmp_path, input=source),
        python("-c", "import script", folder=tmp_path),
    ]
    assert [run.stderr for run in runs] == [""] * 3
    assert len({run.stdout for run in runs}) == 1
    assert "'drawn-" in runs[0].stdout and runs[0].stdout.endswith("False\n")
    assert os.listdir(tmp_path) == ["script.py"]


def test_a_snippet_brings_a_cached_helper_along(tmp_path):
    source = dedent(f"""
        import exactdp, functools
        @functools.cache
        def bias(n):
            return n and bias(n - 1) + 0.5
        result = exactdp.check(lambda P, g: [bias(1)] * len(P), examples=0, {OPTIONS})
        print(str(result).split("To see it again:")[1].split("\\n2. ")[0])
    """)
    (tmp_path / "script.py").write_text(source)
    snippet = dedent(python("script.py", folder=tmp_path).stdout)
    assert "the values are wrong" in python("-c", snippet, folder=tmp_path).stderr


@pytest.mark.parametrize("flags", [["--import-mode=importlib"], ["-n", "2"]])
@pytest.mark.half_long
def test_each_case_is_a_test(tmp_path, flags):
    (tmp_path / "my-tests").mkdir()
    source = f"""import exactdp
{SOLVER}
test_right = exactdp.as_tests(solver, examples=0, {OPTIONS})
wrong = lambda P, g: solver(P, 0 if len(P[0]) == 130 else g)
test_wrong = exactdp.as_tests(wrong, examples=0, {OPTIONS})
"""
    (tmp_path / "my-tests" / "test_mine.py").write_text(source)
    printed = python("-m", "pytest", "-q", *flags, folder=tmp_path).stdout
    assert "test_mine.py::test_wrong[actions-130]" in printed
    assert "\n1 failed, " in printed, printed


def test_a_killed_caller_leaves_no_worker(tmp_path):
    marker = tmp_path / "pid"
    source = dedent(f"""
        import exactdp, os
        def solver(P, g):
            with open({str(marker)!r}, "w") as file:
                file.write(str(os.getpid()))
            while True:
                pass
        exactdp.check(solver, examples=0, timeout=100)
    """)
    with subprocess.Popen([sys.executable, "-c", source]) as caller:
        wait_until(lambda: marker.exists() and marker.read_text())
        worker = psutil.Process(int(marker.read_text()))
        caller.kill()
    wait_until(lambda: has_ended(worker))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("options", [FEW | {"discounts": [0.5, 0.999]}, {"max_states": 3}])
def test_the_first_call_of_a_process_is_judged(options):
    calls = []

    def solver(P, discount):
        calls.append(discount)
        return right(P, discount if calls[1:] else float(np.float32(discount)))

    [failure] = exactdp.check(solver, **options | {"examples": 0}).failures
    assert failure.kind == "wrong" and "only as the first call" in str(failure)
    fails_when_pasted(failure, solver)


def test_a_flood_on_stderr_is_not_stored():
    def solver(P, discount):
        for _ in range(50):
            os.write(2, b"noise\n" * 10**5)
        os.write(2, f"{os.fstat(2).st_size // 10**6} MB stored\n".encode())
        os._exit(1)

    [failure] = exactdp.check(solver, models=exactdp.MDP([[[(1, 0, 1)]]], 0.5)).failures
    assert str(failure.report).endswith("noise\n0 MB stored")


def test_a_program_that_prints_without_end_is_stopped():
    program = exactdp.Command([sys.executable, "-c", "while True: print('x' * 10**6)"])
    with pytest.raises(exactdp.ExactDPError, match="over 64 MiB"):
        program("{}")


def test_a_hang_at_import_meets_the_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("exactdp.conformance.worker._LEAST_LOADING", 0)
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(999)")
    solver = NamedFunction(str(tmp_path / "slow.py"), "solve")
    with pytest.raises(exactdp.InputError, match=r"not imported within 1 s"):
        exactdp.check(solver, timeout=0.5, warmup=0.5, **FEW)


def test_a_file_is_loaded_although_its_name_is_taken(tmp_path):
    (tmp_path / "signal.py").write_text(SOLVER)
    solver = NamedFunction(str(tmp_path / "signal.py"), "solver")
    assert exactdp.check(solver, returns="values", **FEW | {"discounts": [0.5]}).ok
