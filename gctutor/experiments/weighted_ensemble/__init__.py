"""The weighted ensemble method, a form of splitting: rates of escape that are far too small to wait for.

Read `walkers.py` for the method, `bins.py` for how progress out of a well is measured, `recycling.py` for what counts
as having left, and `rates.py` for how the rates give a mean time. `experiments/splitting.py` puts them together.
"""
