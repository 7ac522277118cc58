"""A model in words: summaries, equations and the HTML report."""
