"""The kernel of an activation: as a formula, and in floats."""
