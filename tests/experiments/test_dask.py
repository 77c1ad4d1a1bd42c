import os
import signal

import numpy as np
import pytest

import gctutor as gc
from gctutor.experiments import hitting

distributed = pytest.importorskip("distributed")


def test_a_local_cluster_gives_the_same_times_even_when_a_worker_is_lost(oracle, monkeypatch):
    monkeypatch.setattr(hitting, "_ROUND", 1_000_000)
    options = {"eta": 1 / 1000, "delta": 0.1, "runs": 200, "rng": 0, "workers": 4}
    expected = gc.hitting_times(oracle, "p3", **options).times
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        executor, pids, submitted = client.get_executor(), list(client.run(os.getpid).values()), []
        submit = executor.submit

        def submit_and_sabotage(*arguments):
            submitted.append(submit(*arguments))
            if len(submitted) == 8:  # the second round is on its way to the workers
                os.kill(pids[0], signal.SIGKILL)
            return submitted[-1]

        executor.submit = submit_and_sabotage
        assert np.array_equal(gc.hitting_times(oracle, "p3", executor=executor, **options).times, expected)
        assert len(submitted) > 8
        assert pids[0] not in client.run(os.getpid).values()
