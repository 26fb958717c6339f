"""What a formula is like: its smooth pieces, its scales, and the properties that can be proved."""
