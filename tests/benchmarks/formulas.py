"""Holds many seeded, extreme formulas to routes that take no shortcut.

``python -m tests.benchmarks.formulas [count] [first]`` prints each refusal and each wrong number.
"""

import sys
import time
import warnings
from collections import Counter

import hmmsym as hs
from tests import random_formulas


def verdict(seed):
    description, results = random_formulas.draw(seed)
    try:
        ours, other = results()
    except (hs.InputError, hs.ConvergenceError) as refusal:
        return "refused", f"{description}: {refusal}"
    if random_formulas.agree(ours, other):
        return "right", description
    return "WRONG", f"{description}: {ours} against {other}"


def main(count=2000, first=0):
    warnings.simplefilter("ignore", UserWarning)
    tally = Counter()
    for seed in range(first, first + count):
        start = time.process_time()
        word, details = verdict(seed)
        tally[word] += 1
        if (seconds := time.process_time() - start) > 5 or word != "right":
            print(f"{seed} {word} in {seconds:.1f} s: {details}", flush=True)
    print(dict(tally))
    return tally["WRONG"]


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > 0)
