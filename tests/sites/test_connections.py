"""Which database connection a site's work gets, and what becomes of it."""

import signal
import threading
import time

import pytest
from django.db import DatabaseError, connection, connections, transaction
from django.test.utils import _TestState

from django_phil_sitemap import list_urls
from django_phil_sitemap.sites.context import as_site
from django_phil_sitemap.sites.resolver import site_at

from ..helpers import BASE, articles, model
from ..project import wait_until
from ..testapp.models import Article

pytestmark = pytest.mark.django_db(transaction=True)
SLOW_QUERY = """
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e9)
    SELECT count(*) FROM n
"""


@pytest.fixture
def in_production(monkeypatch):
    monkeypatch.delattr(_TestState, "saved_data")


def used(**options):
    def work():
        Article.objects.count()
        return connections["default"]

    return as_site(site_at(BASE), work, **options)


def count(**options):
    return as_site(site_at(BASE), Article.objects.count, **options)


def test_a_test_sees_its_rows_and_its_queries(django_assert_num_queries):
    with transaction.atomic():
        articles(2)
        assert count() == count(committed_only=True) == 2
    with django_assert_num_queries(1):
        count()
    assert not connection.allow_thread_sharing


def test_an_open_transaction_is_seen_unless_only_committed_rows_are_wanted(in_production):
    articles(1)
    with transaction.atomic():
        articles(1, first=2)
        assert (count(), count(committed_only=True)) == (2, 1)
        assert as_site(site_at(BASE), lambda: (count(), count(committed_only=True))) == (2, 1)


def test_a_session_that_could_know_its_user_is_not_lent(in_production):
    Article.objects.count()
    assert (used() is connections["default"]) == (connection.vendor == "sqlite")


def test_its_own_connection_lasts_as_long_as_conn_max_age_says(in_production, monkeypatch):
    connection.close()
    assert used().connection is None and connection.connection is None
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 60)
    kept = used()
    session = kept.connection
    assert session is not None and used().connection is session
    kept.close_at = time.monotonic()
    assert used() is kept and kept.connection is None


def test_nothing_is_left_behind_under_debug(in_production, settings):
    settings.DEBUG = True
    articles(1)
    model()
    connection.close()
    threads, queries = threading.active_count(), len(connection.queries)
    for _ in range(20):
        list_urls()
    assert not used().queries
    assert (threading.active_count(), len(connection.queries)) == (threads, queries)


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(connection.vendor == "mysql", reason="It limits recursion, and cannot cancel")
def test_ctrl_c_cancels_a_slow_query_in_the_callers_transaction(ctrl_c):
    def work():
        ctrl_c()
        connection.cursor().execute(SLOW_QUERY)

    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt), transaction.atomic():
        articles(1)
        as_site(site_at(BASE), work)
    assert count() == 0 and time.monotonic() - began < 1


def test_a_new_call_works_while_an_abandoned_thread_is_in_a_query(in_production, ctrl_c):
    own = []

    def work():
        own.append(used())
        ctrl_c()
        connection.cursor().execute("DO SLEEP(1.5)" if connection.vendor == "mysql" else SLOW_QUERY)

    connection.close()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        as_site(site_at(BASE), work)
    assert count() == 0 and time.monotonic() - began < 1
    wait_until(lambda: own[0].connection is None, seconds=5)


def test_an_abandoned_thread_holds_nobody_up_and_makes_no_more_queries(in_production, ctrl_c):
    go_on, errors, own = threading.Event(), [], []

    def work():
        own.append(used())
        ctrl_c()
        go_on.wait(10)
        try:
            Article.objects.count()
        except DatabaseError as error:
            errors.append(error)

    connection.close()
    with pytest.raises(KeyboardInterrupt):
        as_site(site_at(BASE), work)
    assert count() == 0
    go_on.set()
    wait_until(lambda: errors and own[0].connection is None, seconds=5)


@pytest.mark.slow
@pytest.mark.parametrize("already_open", [False, True])
def test_ctrl_c_ends_the_command_within_a_second(project, already_open):
    project.fill(1)
    project.write(
        "sitemaps.py",
        f"""
        import signal
        from django.db import connection
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if {already_open}:
            connection.ensure_connection()

        def get_location(self, obj):
            open("began", "w").close()
            connection.cursor().execute({SLOW_QUERY!r})

        Articles.get_location = get_location
        """,
        "a",
    )
    command = "import django.core.management as m, django; django.setup(); import sitemaps; "
    process = project.start("-c", command + "m.execute_from_command_line(['', 'build_sitemaps'])")
    wait_until((project.folder / "began").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=1) in (1, 130, -signal.SIGINT), project.log()
    left = [each for each in project.folder.glob(".sitemaps/**/*") if each.is_file()]
    assert [each.parent.name for each in left] == ["manifests"]  # It has the unfinished plan.
