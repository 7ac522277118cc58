"""Models with random effects: `fitter` makes a `kind`, whose `effects` serve predictions."""
