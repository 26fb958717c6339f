"""Gaussian means: in closed form where rules reach, and as integrals that evaluate elsewhere."""
