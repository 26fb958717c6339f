"""Features that are known only through samples, or through their covariances."""
