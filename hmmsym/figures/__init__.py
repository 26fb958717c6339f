"""Draws solutions and simulations. `hmmsym.plot` holds the public names."""
