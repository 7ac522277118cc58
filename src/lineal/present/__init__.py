"""Records, made into text, HTML and pictures."""
