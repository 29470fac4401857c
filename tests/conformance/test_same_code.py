"""The worker runs the very code that the caller holds, or `check` refuses."""

import importlib
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cmp_to_key, partial
from textwrap import dedent
from threading import Lock
from unittest.mock import Mock

import numpy as np
import pytest

import exactdp

ONE_STATE = exactdp.MDP([[[(1, 0, 1)]]], 0.5)  # worth 2
HELPERS = """
import threading
LOCK = threading.Lock()
SCALE = 1
SETTINGS = {"shift": 0}
def worth(g):
    return SCALE / (1 - g) + SETTINGS["shift"]
class Solver:
    def __call__(self, P, g):
        return [worth(g)]
"""
STYLES = {
    "module": "import helpers\ndef solve(P, g): return [helpers.worth(g)]",
    "name": "from helpers import worth\ndef solve(P, g): return [worth(g)]",
    "instance": "from helpers import Solver\nsolve = Solver()",
    "partial": "import functools, helpers\n"
    "solve = functools.partial(lambda f, P, g: [f(g)], helpers.worth)",
    "lazy": "def solve(P, g):\n    import helpers\n    return [helpers.worth(g)]",
    "dynamic": "def solve(P, g): return [__import__('help' + 'ers').worth(g)]",
}


def passes(solver, **options):
    return exactdp.check(solver, returns="values", models=ONE_STATE, shrink=False, **options).ok


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes `hw1` and `helpers` to a folder, and imports them as a grading script would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in "hw1", "helpers":
            sys.modules.pop(name, None)

    def load(hw1, helpers=HELPERS, folder="a"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "hw1.py").write_text(dedent(hw1))
        (tmp_path / folder / "helpers.py").write_text(dedent(helpers))
        forget()
        monkeypatch.syspath_prepend(tmp_path / folder)
        return importlib.import_module("hw1"), importlib.import_module("helpers")

    yield load
    forget()


@pytest.mark.parametrize("style", ["module", "name", "instance", "partial"])
@pytest.mark.parametrize("scales", [(1, 21), (21, 1)])
@pytest.mark.half_long
def test_two_folders_with_the_same_file_names(load, style, scales):
    source = HELPERS.replace("threading.Lock()", "None")
    solvers = [
        load(STYLES[style], source.replace("SCALE = 1", f"SCALE = {k}"), str(k))[0].solve
        for k in scales
    ]
    assert list(map(passes, solvers)) == [k == 1 for k in scales]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.half_long
def test_a_patched_constant_is_seen_however_it_is_imported(load, style):
    hw1, helpers = load(STYLES[style], HELPERS.replace("SCALE = 1", "SCALE = 21"))
    helpers.SCALE = 1
    assert passes(hw1.solve)


@pytest.mark.parametrize(
    "patch",
    [
        lambda helpers: setattr(helpers, "worth", lambda g: 42),
        lambda helpers: setattr(helpers.Solver, "__call__", lambda self, P, g: [42]),
        lambda helpers: setattr(helpers, "worth", Mock(return_value=42)),
        lambda helpers: helpers.SETTINGS.update(shift=40),
    ],
)
def test_a_patched_function_method_or_table_is_seen(load, patch):
    hw1, helpers = load(STYLES["instance"])
    patch(helpers)
    with ThreadPoolExecutor(1) as executor:
        assert not passes(hw1.solve, executor=executor)


@pytest.mark.parametrize(("file", "old", "new"), [("hw1", "(g)]", "(0)]"), ("helpers", "1", "3")])
def test_an_edit_since_the_import_is_not_seen(load, tmp_path, file, old, new):
    hw1, _ = load(STYLES["name"])
    path = tmp_path / "a" / f"{file}.py"
    path.write_text(path.read_text().replace(old, new))
    assert passes(partial(hw1.solve))


def test_a_patch_that_cannot_be_sent_is_refused(load):
    hw1, helpers = load(STYLES["module"])
    lock = Lock()
    helpers.worth = lambda g: lock and 42
    with pytest.raises(exactdp.InputError, match=r"helpers\.worth is not what a fresh import"):
        passes(hw1.solve)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (np.linalg, "norm", lambda x: 42),
        (np, "max", np.min),
        (math, "pi", 3.0),
        (np, "max", partial(np.min, initial=42)),
    ],
)
def test_a_patched_library_is_seen(monkeypatch, owner, name, value):
    def solver(P, g):
        return [np.linalg.norm([np.max([0, 2])]) * math.pi / 3.141592653589793]

    monkeypatch.setattr(owner, name, value)
    assert not passes(solver)


def test_a_librarys_precision_is_the_callers():
    import mpmath

    with mpmath.workprec(200):
        assert passes(lambda P, g: [mpmath.mp.prec / 100])


def test_functions_go_on_sharing_their_variables(load):
    discount = None

    def remember(g):
        nonlocal discount
        discount = g

    assert passes(lambda P, g: remember(g) or [1 / (1 - discount)])
    hw1, _ = load(
        "import helpers\ndef solve(P, g):\n    helpers.G = g\n    return [helpers.worth()]",
        "G = 0\ndef worth(): return 1 / (1 - G)",
    )
    load("", "", folder="b")
    assert passes(hw1.solve)


def test_compiled_code_and_what_cannot_be_pickled_still_work(load):
    pytest.importorskip("numba")
    hw1, _ = load("""
        import concurrent.futures, ctypes, dataclasses, enum, functools, logging, numba, random
        POOL, LOG = concurrent.futures.ThreadPoolExecutor(1), logging.getLogger("hw1")
        LIBRARY, NOISE, WORDS = ctypes.pythonapi, random.random(), {"a", "b", "c"}
        class Kind(enum.Enum):
            PLAIN = 1
        @dataclasses.dataclass
        class Box:
            g: float = 0.0
        @numba.njit
        def compiled(g): return 1 / (1 - g)
        @functools.singledispatch
        def worth(g): return compiled(g)
        @functools.cache
        def cached(g): return POOL.submit(worth, Box(g).g).result()
        def solve(P, g): return [cached(g) * Kind.PLAIN.value]
    """)
    assert hw1.solve(None, 0.5) == [2] and passes(hw1.solve)
    hw1.POOL.shutdown()


def test_a_patch_is_seen_by_a_module_that_only_the_solver_imports(load, tmp_path):
    hw1, helpers = load("def solve(P, g):\n    import late\n    return [late.WORTH]")
    (tmp_path / "a" / "late.py").write_text("import helpers\nWORTH = helpers.worth(0.5)")
    helpers.SETTINGS["shift"] = 40
    assert not passes(hw1.solve)


def test_odd_callables_in_a_library_do_no_harm(monkeypatch):
    monkeypatch.setattr(np, "odd", cmp_to_key(max), raising=False)
    assert passes(lambda P, g: np.array([2]))
