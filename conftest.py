"""Settings shared by the tests and by nbval's runs of the lessons. `tests/platforms` runs commands without them."""

import os

import pytest

os.environ.pop("JPY_SESSION_NAME", None)  # or tests started from a notebook would go on from its labs
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the tests already fill every core


def pytest_collectstart(collector):
    """An animation's HTML holds pictures, which nbval should not compare. All HTML has plain text beside it."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """A lesson's kernel has no progress bars: on a slow machine one would appear, and nbval would fail the cell."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("TQDM_DISABLE", "1")
        return (yield)
