"""What a case uses in its own process, to take its figures and hand them to the runner."""

import json
import os
import re
import sys
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

from django.test import Client

figures = {}
# On a busy machine, the time that a process itself uses is the steadier measure.
_clock = time.process_time if os.environ.get("BENCH_CLOCK") == "cpu" else time.perf_counter


@contextmanager
def timed():
    began = _clock()
    yield
    figures["seconds"] = _clock() - began
    figures["mib"] = peak_mib(os.getpid())


def peak_mib(process_id):
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def fingerprint(files):
    """How many pages and alternates the files list, and a sum that ignores their order."""
    count = total = 0
    for xml in files:
        found = re.findall(rb'<url>\s*<loc>([^<]*)|hreflang="[^"]*" href="([^"]*)', xml)
        count += len(found)
        total += sum(zlib.crc32(loc or href) for loc, href in found)
    figures["listed"] = [count, total]


def get(path, host="example.com", **headers):
    response = Client().get(path, secure=True, headers={"host": host, **headers}, follow=True)
    assert response.status_code in (200, 304), (path, response.status_code)
    return response


def run_case(functions):
    """Calls the function that the command line names, after one unrelated request."""
    get("/articles/1/warm-up/")
    functions[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(figures))
