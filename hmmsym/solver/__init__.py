"""The equations as numbers: a plain evaluator to read, and a fast one that keeps nine digits."""
