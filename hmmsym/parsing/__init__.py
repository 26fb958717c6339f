"""From typed text to exact SymPy, against a whitelist. No text is ever run."""
