"""The symbols and special functions in which every formula is written."""
