import gc
import os
import sys
from itertools import groupby, islice

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "long",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("quick", settings.get_profile("long"), max_examples=35)
settings.load_profile("quick")

# A thousand processes start here, and each would compile the same modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# Every full collection walks all that the tests have imported and cached.
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    halved = (item for item in items if item.get_closest_marker("half_long"))
    for _, cases in groupby(halved, lambda item: item.function):
        for case in islice(cases, 1, None, 2):
            case.add_marker("long")
