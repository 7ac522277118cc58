"""The tests' ways to start PostgreSQL and Spark. Their folder is not a package."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import spark_cluster
from databases import postgres_server

__all__ = ["postgres_server", "spark_cluster"]
