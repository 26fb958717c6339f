"""A model as the source of a solver that stands alone."""
