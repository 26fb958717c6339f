"""The kinds of features. The theorem sees each through two functions, df and h."""
