"""What lambdified formulas call, in each arithmetic: special functions, a root and an integral."""
