collect_ignore = ["released", "released_8eb05c4"]  # each script runs only under its own release
