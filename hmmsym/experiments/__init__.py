"""Real fits at finite size. Nothing here uses the solver, so that each checks the other."""

from hmmsym.experiments.data import Data, draw_data, draw_projection
from hmmsym.experiments.fitting import Fit, fit
from hmmsym.experiments.learned import LearnedLayer, train_first_layer
from hmmsym.experiments.separable import SeparableFraction, is_separable, separable_fraction
from hmmsym.experiments.simulation import Simulation

__all__ = [
    "Data",
    "Fit",
    "LearnedLayer",
    "SeparableFraction",
    "Simulation",
    "draw_data",
    "draw_projection",
    "fit",
    "is_separable",
    "separable_fraction",
    "train_first_layer",
]
