"""A fit whose factors' effects are taken out first, and never become columns: ``y ~ x | firm``."""
