import numpy as np
import pytest

import gctutor as gc


def test_four_dimensions():
    report = gc.report(gc.GaussianOracle(gc.landscapes.styblinski_tang(4), 50), "p81")
    assert report.exponent == pytest.approx(2 * 25.225059 / 50**2)
    assert np.exp(report.log_steps) == pytest.approx(report.runs.mean, rel=0.3)
    assert "Critical components: 81. Minima among them: 16." in repr(report)


def test_a_hopeless_step_size_is_explained_and_a_title_stays_text(camel, monkeypatch):
    monkeypatch.setattr("gctutor.widgets.report._BUDGET", 1_000_000)
    titled = gc.Landscape(camel.formula, camel.box, title="<script>")
    report = gc.report(gc.GaussianOracle(titled, 50), (0.2, 0.1), eta=1 / 5000, delta=0.1)
    assert report.log_steps == pytest.approx(27.12, abs=0.05)
    assert "unfinished" in repr(report)
    assert "<script>" not in report._html()


def test_no_trap():
    report = gc.report(gc.GaussianOracle(gc.landscapes.himmelblau(), 50), "p4")
    assert (report.exponent, report.runs.censored) == (0, 0)
