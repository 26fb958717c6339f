"""Formulas and derivations for a terminal, a notebook and a paper."""
