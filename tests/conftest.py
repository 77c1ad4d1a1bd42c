import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import gctutor as gc

matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def camel():
    return gc.landscapes.three_hump_camel()


@pytest.fixture(scope="session")
def oracle(camel):
    return gc.GaussianOracle(camel, sigma=50)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
