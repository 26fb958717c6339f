"""The kinds of features. The theorem sees each through two functions, df and h.

Read `base` for what a kind must give, and then `layer`, which is the kind of the main theorem.
`deep` and `measured` are the other kinds, and `kernel` is the limit of an infinitely wide layer.
"""
