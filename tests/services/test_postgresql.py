"""Connections that the server really ends, or that come from a pool."""

import os
import time
import uuid

import psycopg

from ..project import wait_until

HOOK = """
    import os
    from django.db import connections

    def get_location(self, obj):
        if obj.pk == 3 and os.environ.get("CUT"):
            victim = connections["default"].connection.info.backend_pid
            with connections.create_connection("default").cursor() as cursor:
                cursor.execute("SELECT pg_terminate_backend(%s, 5000)", [victim])
        return obj.get_absolute_url()

    Articles.get_location = get_location
"""
SERVE = """
    from django.test import Client
    response = Client().get("/sitemap-articles_2.xml", HTTP_HOST="example.com")
    print(response.content.count(b"/s/old/"))
"""


def use_a_new_database(project, **options):
    name, port = uuid.uuid4().hex, os.environ["TEST_POSTGRESQL_PORT"]
    with psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True) as server:
        server.execute(f'CREATE DATABASE "{name}"')
    database = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1", "PORT": port}
    database |= {"USER": "postgres", "NAME": name, "OPTIONS": options}
    project.configure(DATABASES={"default": database})
    project.manage("migrate", "--run-syncdb")


def test_several_sites_are_built_with_a_pool_of_one_connection(project):
    use_a_new_database(project, pool={"min_size": 1, "max_size": 1, "timeout": 20})
    sites = ["https://a.example.com", "https://b.example.com"]
    project.configure(PHIL_SITEMAP_BASE_URL=None, PHIL_SITEMAP_SITES=sites)
    build = """
        from django_phil_sitemap import build_sitemaps
        from tests.testapp.models import Article
        Article.objects.create(slug="a")
        print(build_sitemaps().pages)
    """
    assert project.python(build).stdout == "2\n"


def test_the_build_fails_and_the_old_one_stays(project):
    use_a_new_database(project)
    project.configure(PHIL_SITEMAP_PER_FILE=2)
    project.write("sitemaps.py", HOOK, "a")
    models = "from tests.testapp.models import Article as A; A.objects"
    project.python(
        f"{models}.bulk_create(A(pk=n, slug='old' if n == 5 else n) for n in range(1, 6))"
    )
    project.manage("build_sitemaps")
    project.python(f"{models}.filter(pk=5).update(slug='new')")
    project.env["CUT"] = "1"
    assert (
        "Articles failed. OperationalError" in project.manage("build_sitemaps", check=False).stderr
    )
    assert project.python(SERVE).stdout == "1\n"
    del project.env["CUT"]
    project.manage("build_sitemaps", "--parallel", "2")
    assert project.python(SERVE).stdout == "0\n"


def test_a_watcher_outlives_the_loss_of_its_database(project):
    use_a_new_database(project)
    project.write("settings.py", "DATABASES['default']['CONN_MAX_AGE'] = None", "a")
    name = project.python("from django.db import connection as c; print(c.settings_dict['NAME'])")
    name, port = name.stdout.strip(), os.environ["TEST_POSTGRESQL_PORT"]
    create = "from tests.testapp.models import Article as A; A.objects.create(slug='{}')"
    project.python(create.format("first"))
    watcher = project.start("-m", "django", "build_sitemaps", "--watch", "--every=0.05")
    wait_until(lambda: "Pages: 1." in project.log())
    with psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True) as server:
        server.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
        end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        server.execute(end, [name])
        wait_until(lambda: "not currently accepting" in project.log())
        time.sleep(1)
        server.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')
    project.python(create.format("second"))
    wait_until(lambda: "Pages: 2." in project.log())
    log = project.log()
    assert log.count("not currently accepting") == log.count("has recovered") == 1
    watcher.terminate()
    assert watcher.wait(2) == 0
