"""A Spark cluster on the loopback address, with two executors in processes of their own."""

import shutil
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
}


def is_installed():
    return bool(find_spec("pyspark") and shutil.which("java"))


@contextmanager
def spark_session(folder, megabytes=1024):
    """A session whose files are in `folder`, and whose executors each have so much memory.

    Its processes end with the context.
    """
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(_home_in(folder)))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_DIRS", str(folder))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = SETTINGS | {
            "spark.master": f"local-cluster[2,1,{megabytes}]",
            "spark.executor.memory": f"{megabytes}m",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
        }
        session = SparkSession.builder.config(map=settings).getOrCreate()
    java = session.sparkContext._gateway.proc
    try:
        yield session
    finally:
        session.stop()
        java.stdin.close()  # which tells it to exit
        java.wait(timeout=60)


def _home_in(folder):
    """Links to Spark's files, since a cluster writes its executors' logs beside them."""
    installed = Path(find_spec("pyspark").origin).parent
    home = folder / "home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(installed / name)
    return home
