"""Experiments on the real, discrete SGD. Nothing here uses the theory."""
