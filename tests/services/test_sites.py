"""Each site's request and its connections, with real servers."""

import pytest

from ..helpers import locs
from ..project import fetch, free_port
from .test_postgresql import use_a_new_database

SITES = ["https://a.example.com", "https://b.example.com"]
ASYNC_MIDDLEWARE = """
    import os
    from django.utils.decorators import async_only_middleware
    from redis.asyncio import Redis

    client = Redis(host="127.0.0.1", port=int(os.environ["TEST_REDIS_PORT"]))

    @async_only_middleware
    def count(get_response):
        async def middleware(request):
            await client.incr("requests")
            return await get_response(request)
        return middleware
"""
ASGI = "from django.core.asgi import get_asgi_application; asgi = get_asgi_application()"
PRELUDE = """
        from django.db import connection
        from django_phil_sitemap import list_urls
        from tests.testapp.models import Article
"""


@pytest.fixture
def with_async_middleware(project):
    project.write("counting.py", ASYNC_MIDDLEWARE)
    project.configure(MIDDLEWARE=["counting.count"], ALLOWED_HOSTS=[".example.com"])
    project.configure(PHIL_SITEMAP_BASE_URL=None, PHIL_SITEMAP_SITES=SITES)
    project.fill(2)


def test_uvicorn_with_async_middleware_that_holds_a_redis_client(project, with_async_middleware):
    port = free_port()
    project.write("application.py", ASGI)
    project.start(*f"-m uvicorn --lifespan off --port {port} application:asgi".split(), port=port)
    for site in SITES * 3:
        status, body = fetch(f"http://127.0.0.1:{port}/sitemap.xml", Host=site[len("https://") :])
        assert status == 200, project.log()
        assert locs(body) == [f"{site}/sitemap-articles.xml"]


@pytest.mark.parametrize("parallel", [1, 2])
def test_a_build_with_that_middleware(project, with_async_middleware, parallel):
    project.configure(PHIL_SITEMAP_PER_FILE=1)
    build = f"import django_phil_sitemap as s; print(s.build_sitemaps(parallel={parallel}).pages)"
    assert project.python(build).stdout == "4\n"


def keep_connections(project):
    use_a_new_database(project)
    project.write("settings.py", 'DATABASES["default"]["CONN_MAX_AGE"] = None', "a")


def test_rows_that_only_the_callers_database_session_may_see_stay_out(project):
    keep_connections(project)
    listed = project.python(
        PRELUDE
        + """
        Article.objects.bulk_create([Article(slug="public"), Article(slug="private")])
        connection.cursor().execute(
            "ALTER TABLE testapp_article RENAME TO everything; "
            "CREATE VIEW testapp_article AS SELECT * FROM everything "
            "WHERE slug = 'public' OR current_setting('app.staff', true) = 'yes'; "
            "SET app.staff = 'yes'"
        )
        print(Article.objects.count(), len(list_urls()))
        """
    )
    assert listed.stdout == "2 1\n"


def test_one_connection_serves_every_call_until_the_server_ends_it(project):
    keep_connections(project)
    sessions = project.python(
        PRELUDE
        + """
        def others(column):
            cursor = connection.cursor()
            cursor.execute(
                f"SELECT {column} FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            return tuple(cursor)

        Article.objects.create(slug="a")
        seen = set()
        for _ in range(2):
            for _ in range(20):
                assert len(list_urls()) == 1
                seen.add(others("pid"))
            others("pg_terminate_backend(pid, 5000)")
        print(*map(len, seen))
        """
    )
    assert sessions.stdout == "1 1\n"
