"""A fit by two-stage least squares: ``y ~ x | d ~ z``. It may absorb effects as well."""
