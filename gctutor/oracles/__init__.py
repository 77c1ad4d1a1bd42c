"""Noise models: how the stochastic gradient G = ∇f + Z is drawn, and what its rare values cost."""
