"""What lesson 15 says of its opening landscape and of its widget."""

import re

import gctutor as gc


def better_wells_share(demo, lean, inverse_eta, tilt=0.25):
    demo._lean.value, demo._inverse_eta.value, demo._tilt.value = lean, inverse_eta, tilt
    return float(re.search(r"spends ([\d.]+)%", repr(demo))[1])


def claims():
    demo = gc.demos.Balance()
    assert better_wells_share(demo, 0.4, 60) < 50 < 75 < better_wells_share(demo, 0.4, 300)
    assert "energy of p1 is the lower" in repr(demo)
    assert better_wells_share(demo, 0.5, 300, tilt=0.5) > 50 > better_wells_share(demo, 1.2, 300, tilt=0.5)
    uneven = gc.GaussianOracle(gc.landscapes.double_well(), variance="25exp(-x)")
    return {"99.6%": gc.stationary_law(uneven, eta=0.01).shares["p3"], "0.4": 0.4}  # a setting
