"""Snippets in a fresh process, JUnit's XML, and what pytest prints of `as_tests`."""

import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import exactdp
from exactdp.conformance.command import NamedFunction
from exactdp.conformance.naming import name_of

WRONG = "def solve(P, discount):\n    return [0.5] * len(P)\n"
SCRIPT = """
import functools, importlib.util, json, sys
import numpy as np
from exactdp.conformance.naming import name_of
SIZE = np.array([3])

def solver(P, discount=0, *, shift=0):
    return SIZE[0] + shift

def make(discount):
    def q(P: "Unknown", depth=2):
        return q(P, depth - 1) if depth else discount + solver(P)
    return q

def doubled(function):
    @functools.wraps(function)
    def wrapper(*model):
        return 2 * function(*model)
    return wrapper

@doubled
def decorated(P):
    return np.sqrt(4)

class Agent:
    def solve(self, P):
        return 6

spec = importlib.util.spec_from_file_location("m", "elsewhere/my-solver.py")
spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
sys.path.insert(0, "elsewhere")
import plain
solvers = [solver, make(10), functools.partial(solver, shift=2), decorated, Agent().solve]
solvers += [lambda P: solver(P, shift=4), module.solve, plain.solve]
for k, each in enumerate(solvers):
    name = name_of(each)
    open(f"pasted{k}.py", "w").write(f"{name.preamble}\\nprint({name.expression}(0))")
"""


def python(*words, folder):
    return subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)


def test_a_snippet_finds_its_solver_in_a_fresh_process(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "plain.py").write_text("solve = lambda P: 9")
    (tmp_path / "elsewhere" / "my-solver.py").write_text("import plain\nsolve = lambda P: 8")
    (tmp_path / "script.py").write_text(
        SCRIPT.replace("spec =", "sys.path += ['elsewhere']\nspec =")
    )
    assert python("script.py", folder=tmp_path).stderr == ""
    for k, file in enumerate(["my-solver.py", "plain.py"], 8):
        name = name_of(NamedFunction(os.fspath(tmp_path / "elsewhere" / file), "solve"))
        (tmp_path / f"pasted{k}.py").write_text(f"{name.preamble}\nprint({name.expression}(0))")
    printed = [python(f"pasted{k}.py", folder=tmp_path) for k in range(10)]
    assert [run.stderr for run in printed] == [""] * 10
    assert [float(run.stdout) for run in printed] == [3, 13, 5, 4, 6, 7, 8, 9, 8, 9]


def test_the_snippet_of_a_closure_fails_on_its_own():
    value = 3
    models = [exactdp.MDP({0: {0: [(1, 0, 1, False)]}}, 0.5)]
    [failure] = exactdp.check(lambda P, g: [value], returns="values", models=models).failures
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {})


def test_junit_has_each_case_and_prints_a_fault_once(tmp_path):
    crash = "def solve(P, discount):\n    assert len(P[0]) == 1, '<\\x1b'\n    return [0.5]\n"
    (tmp_path / "mine.py").write_text(crash)
    words = shlex.split("--returns values --examples 0 --max-states 1 --no-shrink --junit")
    done = python("-m", "exactdp", "check", "mine.py:solve", *words, "out.xml", folder=tmp_path)
    failed, cases = re.search(r"in (\d+) of (\d+) cases", done.stdout).groups()
    [suite] = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (done.returncode, suite.get("failures"), suite.get("tests")) == (1, failed, cases)
    texts = [failure.text for failure in suite.iter("failure")]
    assert sum("To see it again" in text for text in texts) == 2 < len(texts)
    done = python("-m", "exactdp", "check", "mine.py:solve", *words, "mine.py", folder=tmp_path)
    assert (done.returncode, (tmp_path / "mine.py").read_text()) == (2, crash)


@pytest.mark.parametrize("ci", ["", "true"])
@pytest.mark.half_long
def test_pytest_prints_a_fault_once(tmp_path, monkeypatch, ci):
    monkeypatch.setenv("CI", ci)
    tests = "test_it = exactdp.as_tests(solve, returns='values', examples=0, max_states=2)"
    (tmp_path / "test_mine.py").write_text(f"import exactdp\n{WRONG}\n{tests}")
    printed = python("-m", "pytest", "-q", folder=tmp_path).stdout
    assert int(re.search(r"\n(\d+) failed", printed)[1]) > 30
    assert printed.count("To see it again") == 1 and printed.count("\n") < 50, printed
