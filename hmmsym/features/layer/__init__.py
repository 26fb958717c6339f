"""One random layer: its activation, its projection, and their effect on df and h."""
