"""Runs each case in a new process, on a database of a given size."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


class Bench:
    def __init__(self, folder, database, rows):
        self.folder = Path(folder)
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "benchmarks.settings",
            "BENCH_FOLDER": folder,
            "BENCH_DATABASE": database,
            "BENCH_ROWS": str(rows),
        }

    def run(self, case):
        command = [sys.executable, "-m", "benchmarks.cases", *case.split()]
        done = subprocess.run(command, env=self.env, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    def clear(self):
        shutil.rmtree(self.folder / "output", ignore_errors=True)

    def fresh(self, case, runs=1):
        """The median of some runs, each with nothing built."""
        results = []
        for _ in range(runs):
            self.clear()
            results.append(self.run(case))
        return sorted(results, key=lambda result: result["seconds"])[len(results) // 2]


@contextmanager
def bench(database, rows):
    with TemporaryDirectory() as folder:
        made = Bench(folder, database, rows)
        made.run("fill")
        yield made


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print(flush=True)
