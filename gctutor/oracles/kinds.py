"""The kinds of noise that the compiled kernel can draw."""

ISOTROPIC = 0
