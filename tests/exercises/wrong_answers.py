"""For each exercise, a likely mistake as code, and words that the feedback must contain."""

WRONG = {
    "00-one-step": ("0.5 + 0.01 * 1.25", "plain gradient descent"),
    "00-factor": ("2", "inside an exponential"),
    "00-noise": ("7", "more noise"),
    "01-route": ("0.00391", "gives nothing back"),
    "01-trade": ("0.0005", "σ²"),
    "01-shallow": ("2 * 1.09 / 2500", "p3 is now the lower well"),
    "01-measure": ("gc.sweep(oracle, 'p3', etas=etas[:2], delta=0.1, runs=5, rng=0)", "do not start at p5"),
    "01-sabotage": ("camel.with_well('p5', depth=5, radius=1)", "become the global minimum"),
}
