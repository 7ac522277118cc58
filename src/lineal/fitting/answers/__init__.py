"""Questions put to fitted models: average effects, means, and tests between them."""
