import numpy as np
import pytest

import gctutor as gc


@pytest.mark.parametrize(("inverse_eta", "expected"), [(1400, 11.78), (5000, 27.06), (20_000, 87.10), (50_000, 205.32)])
def test_the_camel(oracle, inverse_eta, expected):
    assert gc.log_kramers_time(oracle, "p3", eta=1 / inverse_eta) == pytest.approx(expected, abs=0.006)


def test_four_independent_coordinates_wait_for_the_slowest():
    one, four = (
        gc.log_kramers_time(gc.GaussianOracle(gc.landscapes.styblinski_tang(dim), 50), f"p{3**dim}", eta=1e-5)
        for dim in (1, 4)
    )
    assert np.exp(four - one) == pytest.approx(1 + 1 / 2 + 1 / 3 + 1 / 4, rel=1e-6)


def test_refusals(camel, oracle):
    flat = gc.Landscape("(x - 1)^4*(x + 1)^2 - 3exp(-30(x + 1)^2)*(x - 1)^4", [(-2, 2)])
    for noise, start, cause in [
        (gc.GaussianOracle(camel, cov=np.diag([1, 2])), "p3", "isotropic"),
        (oracle, "p1", "another minimum"),
        (oracle, (0.5, 0.5), "starts at a minimum"),
        (gc.GaussianOracle(flat, 1), [1], "degenerate"),
    ]:
        with pytest.raises(gc.GCTutorError, match=cause):
            gc.log_kramers_time(noise, start, eta=1e-4)
    with pytest.warns(gc.GCTutorWarning, match="too low"):
        gc.log_kramers_time(oracle, "p3", eta=1 / 300)
