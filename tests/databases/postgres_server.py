"""A PostgreSQL of one's own on the loopback address, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "hunter2"


def programs() -> Path | None:
    """The folder of the server's programs: on the PATH, or else the newest of Debian's."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


@contextmanager
def running() -> Iterator[str]:
    """The URI of a new, empty server, which is stopped and removed at the end."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="lineal-postgres-") as folder:
        password_file = Path(folder, "password")
        password_file.write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(password_file, user)

        def run(program: str, *arguments: str) -> None:
            command = [f"{programs()}/{program}", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        login = ("-U", "lineal", "-A", "scram-sha-256", "--pwfile", password_file.name)
        run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c timezone=UTC -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield f"postgresql://lineal:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
