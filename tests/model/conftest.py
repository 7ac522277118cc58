collect_ignore = ["released"]  # its script runs only under the release that it froze
