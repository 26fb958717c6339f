"""Several random layers, each of which passes a penalty down to the one below."""
