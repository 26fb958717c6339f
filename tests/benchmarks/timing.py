"""Processor time, measured so that a machine's drifting pace cancels in a ratio."""

from time import process_time

import numpy as np


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = process_time()
        work()
        times.append(process_time() - start)
    return min(times)


def in_turn(rounds):
    """The mean seconds of each column of jobs, which take turns."""
    return np.mean([[seconds(job) for job in jobs] for jobs in rounds], axis=0)
