"""The kinds of features. The theorem sees each through two functions, df and h.

Read `base` for what a kind must give, then `layer`, `spectra` and `recursion` for one random layer.
"""
