"""Times and chances without sampling: SGD is discretised as a Markov chain on a grid, and the chain is solved.

Read `chain.py` for what a chain is and what it can be asked, `line.py` for the simplest way to make one, `gth.py` for
how it is solved, and `refinement.py` for how the grid is refined. In the plane, `gaussian.py`, `minibatch.py` and
`diffusion.py` make the chain, and `multifrontal.py` solves it. The questions are in `solve.py` (the mean time),
`arrival.py`, `committor.py` and `long_run.py`.
"""
