"""Settings shared by the tests and by nbval's runs of the lessons."""

import os

os.environ["TQDM_DISABLE"] = "1"  # whether a progress bar appears depends on the machine's speed
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the tests already fill every core
