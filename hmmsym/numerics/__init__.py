"""Formulas as numbers, in floats or in mpmath. Nothing here knows the model."""
