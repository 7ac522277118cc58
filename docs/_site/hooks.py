"""Puts `examples/` into the site, so that links to it work there as they do in the repository."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]


def on_files(files, config):
    for path in sorted((ROOT / "examples").iterdir()):
        if path.is_file():
            files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    """In the repository the folder is beside `docs/`; in the site it is one level further in."""
    return markdown.replace("../examples/", "examples/")
