"""Runs each case in a new process, on a database of a given size."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

RESULTS = Path(__file__).with_name("results.md")
DATABASE_NAMES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


class Bench:
    def __init__(self, folder, database, rows, package):
        """`package` has the project's settings and its cases."""
        self.folder, self.rows, self.package = Path(folder), rows, package
        self.env = {
            **os.environ,
            # As in a deployment, no case pays for compiling the modules that it imports.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
            "DJANGO_SETTINGS_MODULE": f"{package}.settings",
            "BENCH_FOLDER": folder,
            "BENCH_DATABASE": database,
            "BENCH_ROWS": str(rows),
        }

    def run(self, case):
        command = [sys.executable, "-m", f"{self.package}.cases", *case.split()]
        done = subprocess.run(command, env=self.env, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    def clear(self):
        shutil.rmtree(self.folder / "output", ignore_errors=True)

    def fresh(self, case, runs=1, seconds=0):
        """The median of some runs, each with nothing built. A quick case gets up to five."""
        results, deadline = [], time.monotonic() + seconds
        while len(results) < runs or (len(results) < 5 and time.monotonic() < deadline):
            self.clear()
            results.append(self.run(case))
        return sorted(results, key=lambda result: result["seconds"])[len(results) // 2]


@contextmanager
def bench(database, rows, package="benchmarks"):
    with TemporaryDirectory() as folder:
        made = Bench(folder, database, rows, package)
        made.run("fill")
        yield made


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def times(ratio):
    return f"{ratio:.1f}x"


def print_table(header, rows, record_as=None):
    """Print a table. Given a title, also put it in results.md, in place of the last such."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    print(table, flush=True)
    if record_as:
        intro, *sections = RESULTS.read_text().split("\n## ")
        by_title = {section.partition("\n")[0]: section for section in sections}
        by_title[record_as] = f"{record_as}\n\n{_conditions()}\n\n{table}"
        RESULTS.write_text("\n## ".join([intro, *by_title.values()]))


def _conditions():
    command = [sys.modules["__main__"].__spec__.name.removesuffix(".__main__"), *sys.argv[1:]]
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    clock = "BENCH_CLOCK=cpu " if os.environ.get("BENCH_CLOCK") == "cpu" else ""
    return (
        f"`{clock}python -m {' '.join(command)}`, on {os.cpu_count()} cores of "
        f"{processor or platform.machine()}, with Python {platform.python_version()} "
        f"and Django {version('django')}."
    )
