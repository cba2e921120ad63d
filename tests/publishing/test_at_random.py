"""Writers that overlap, fail and are killed at random, checked against a model of the rows.

Each writer has a thread, a database connection and a clock of its own. Only one moves at a time,
and it can be stopped before any query or call to the storage, so a seed always gives the same run.
Set TEST_SEEDS to a number to try that many.
"""

import errno
import os
import random
import re
import threading
import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import time_machine
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.core.management import CommandError
from django.db import connection

from django_phil_sitemap import BuildError, build_sitemaps, refresh_sitemaps
from django_phil_sitemap.memo import forget_everything

from ..helpers import command, get, model, plain, published, store
from ..testapp.models import Article, PairPage, TextPage, UuidPage

pytestmark = pytest.mark.django_db(transaction=True)
ROWS = {
    "growing": lambda rng: Article(slug=f"a{rng.getrandbits(40)}"),
    "integer": lambda rng: Article(pk=(n := rng.randrange(10**9)), slug=f"a{n}"),
    "uuid": lambda rng: UuidPage(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "text": lambda rng: TextPage("".join(rng.choices("aBcD-_9", k=12))),
    "pair": lambda rng: PairPage(shelf=rng.randrange(9), place=f"p{rng.getrandbits(24)}"),
    "divided": lambda rng: Article(slug=f"a{rng.getrandbits(40)}", kind=rng.choice("xxxyyz")),
}


class Killed(BaseException):
    pass


class Writer:
    def __init__(self, name, work, skew):
        self.name, self.skew = name, skew
        self.is_killed = self.has_ended = False
        # How its next write fails, and whether one has.
        self.fault, self.had_fault = None, False
        self.error = None
        self._calls_left = 0
        self._may_move, self._has_stopped = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def move(self, calls):
        self._calls_left = calls
        self._may_move.release()
        assert self._has_stopped.acquire(timeout=60)

    def before_call(self):
        if not self._calls_left and not self.is_killed:
            self._has_stopped.release()
            self._may_move.acquire()
        if self.is_killed:
            raise Killed
        self._calls_left -= 1

    def _run(self, work):
        self._may_move.acquire()
        try:
            with connection.execute_wrapper(lambda run, *query: self.before_call() or run(*query)):
                work()
        except BaseException as error:
            self.error = error
        finally:
            connection.close()
            self.has_ended = True
            self._has_stopped.release()


class World:
    def __init__(self, rng, kind, clock, monkeypatch):
        self.rng, self.new_row, self.clock = rng, partial(ROWS[kind], rng), clock
        self.now = datetime.now(UTC)
        self.running, self.moving = [], None
        # For each key, its path today, every path that it has had, and its last change's refresh.
        self.listed, self.paths, self.refreshes = {}, {}, {}
        self.rows = [self.new_row() for _ in range(8)]
        for row in self.rows:
            self.save(row)
        self.table = type(row)
        field = "kind" if kind == "divided" else None
        self.provider = model(queryset=self.table.objects.all(), per_file=3, section_field=field)
        plain("pages", ["/"])
        storage = storages["sitemaps"]
        for name in ("save", "open", "listdir", "delete"):
            monkeypatch.setattr(storage, name, partial(self.call, name, getattr(storage, name)))

    def call(self, name, method, path, *args):
        if writer := self.moving:
            writer.before_call()
            if writer.fault and name in ("save", "delete"):
                fault, writer.fault, writer.had_fault = writer.fault, None, True
                if fault == "torn" and name == "save":
                    method(path, ContentFile(args[0].read()[:20]))
                elif fault == "unconfirmed":
                    method(path, *args)
                writer.is_killed = self.rng.random() < 0.3
                raise OSError(errno.EIO, "Input/output error")
        return method(path, *args)

    def save(self, row):
        row.save()
        self.listed[row.pk] = row.get_absolute_url()
        self.paths.setdefault(row.pk, set()).add(row.get_absolute_url())

    def write(self, row):
        """Adds, changes or deletes the row, and usually has it refreshed."""
        rng = self.rng
        if row.pk not in self.listed:
            self.save(row)
        elif self.table is Article and rng.random() < 0.5:
            other = self.new_row()
            row.slug, row.kind = other.slug, other.kind
            self.save(row)
        else:
            self.table.objects.filter(pk=row.pk).delete()
            del self.listed[row.pk]
        self.refreshes.pop(row.pk, None)
        if rng.random() < 0.7:
            work = partial(refresh_sitemaps, self.table, [row.pk])
            self.refreshes[row.pk] = self.start(f"refresh {row.pk}", work)

    def play(self):
        """Some writers race for a row or two, until all of them have ended."""
        rng = self.rng
        rows = [rng.choice([self.new_row(), rng.choice(self.rows)]) for _ in range(2)]
        events = [partial(self.write, row) for row in rng.choices(rows, [4, 1], k=3)]
        events.insert(rng.choice([0, 1, 1, 2]), self.build)
        if rng.random() < 0.3:
            events.insert(rng.randrange(len(events)), self.build)
        while events or self.running:
            if events and (not self.running or rng.random() < 0.25):
                events.pop(0)()
            else:
                self.advance()
            crawled()

    def build(self):
        if self.rng.random() < 0.3:  # A deploy, after which a full build needs a new plan.
            self.provider.per_file = self.rng.choice([2, 3, 5, 50])
        options = self.rng.choice([[], [], [], ["--repack"], ["--section", "articles"]])
        options = ["--unpublish"] if self.rng.random() < 0.1 else [*options, "--force"]
        self.start(" ".join(options), partial(command, *options))

    def start(self, name, work):
        writer = Writer(name, work, timedelta(seconds=self.rng.randrange(-20, 20)))
        self.running.append(writer)
        return writer

    def advance(self):
        rng, writer = self.rng, self.rng.choice(self.running)
        if rng.random() < 0.01:
            writer.is_killed = True
        elif rng.random() < 0.03:
            writer.fault = rng.choice(["refused", "torn", "unconfirmed"])
        self.now += timedelta(milliseconds=20)
        self.clock.move_to(self.now + writer.skew)
        calls = rng.choice([1, 3, 8, 15, 30])
        print(f"{writer.name}: {calls} calls, fault {writer.fault}, killed {writer.is_killed}")
        self.moving = writer
        writer.move(calls)
        self.moving = None
        self.clock.move_to(self.now)
        if writer.has_ended:
            self.running.remove(writer)
            check_error(writer)

    def check_keys(self, keys):
        listed = crawled()
        for key in keys:
            expected = [self.listed[key]] if key in self.listed else []
            assert [path for path in listed if path in self.paths[key]] == expected, key


def check_error(writer):
    error = writer.error
    if error and not writer.is_killed:
        is_clear = isinstance(error, BuildError | CommandError)
        if not (is_clear and (writer.had_fault or "needs an earlier full build" in str(error))):
            raise error


def crawled():
    """Every listed file must answer. They are not parsed, since this runs after every step."""

    def listed(path):
        return re.findall("<loc>https://example.com([^<]*)", get(path).text)

    forget_everything()  # Or what the views know would depend on the real clock.
    return [path for file in listed("/sitemap.xml") for path in listed(file)]


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 1))))
def test_no_change_is_lost_and_every_listed_file_can_be_fetched(kind, seed, monkeypatch):
    rng = random.Random(f"{kind} {seed}")
    with time_machine.travel(datetime.now(UTC), tick=False) as clock:
        world = World(rng, kind, clock, monkeypatch)
        if rng.random() < 0.7:
            build_sitemaps()
        for _ in range(4):
            world.play()
            refreshes = world.refreshes.items()
            world.check_keys(key for key, x in refreshes if not (x.error or x.is_killed))
            world.now += rng.choice([timedelta(0), timedelta(days=2)])

        clock.move_to(world.now + timedelta(days=2))
        build_sitemaps(force=True)
        world.check_keys(world.paths)
        assert len(store().list("manifests")) == 1 and store().list("running") == []
        assert len(store().list("files")) == len(published().manifest.blobs)
