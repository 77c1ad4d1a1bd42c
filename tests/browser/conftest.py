import os

import pytest
from jupyter_driver import CHROMIUM, jupyterlab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    if CHROMIUM is None:
        reason = "no Chromium: install it, or set CHROMIUM to its path"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with jupyterlab(tmp_path_factory.mktemp("jupyter")) as running:
        yield running
