"""Formulas in one variable: the symbols, special functions, smooth pieces and their properties."""
