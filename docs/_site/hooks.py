"""Makes pages that are written for the repository read the same in the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in sorted((ROOT / "examples").iterdir()):
        if path.is_file():
            files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    # GitHub needs a bar escaped in a table's code. This Markdown would show the backslash.
    markdown = re.sub(r"^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown, flags=re.M)
    # In the repository `examples/` is beside `docs/`; in the site it is one level further in.
    return markdown.replace("../examples/", "examples/")
