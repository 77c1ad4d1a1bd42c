import re

import numpy as np
from lessons import LESSONS, cells
from models import eight_phases

import gctutor as gc


def printed(label):
    """From the saved outputs, since working these out again would take as long as the lesson."""
    outputs = [output.get("text", "") for cell in cells(LESSONS[14]) for output in cell.get("outputs", [])]
    return float(re.search(rf"{label} ([\d.]+)", "".join(outputs))[1])


def claims():
    assert printed("typical exponent from p2: between") / 0.05 > 50
    lines = "".join(output.get("text", "") for cell in cells(LESSONS[14]) for output in cell.get("outputs", []))
    predicted, measured = np.array(re.findall(r"predicted (\S+) steps, measured (\S+)", lines), float).T
    assert np.abs(predicted / measured - 1).max() < 0.2 and predicted.max() / predicted.min() > 9000
    exponent = printed("least action:")
    factor = np.exp(gc.log_kramers_time(eight_phases(), "p2", eta=1 / 50) - 50 * exponent)
    return {"40": np.exp(70 * exponent), "13": np.exp(50 * exponent), "3,800": factor, "77": factor / 50}
