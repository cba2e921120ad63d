"""A database connection that the server really ends, in the middle of a build."""

import os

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


def test_the_build_fails_and_the_old_one_stays(project):
    database = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1", "NAME": "postgres"}
    database |= {"PORT": os.environ["TEST_POSTGRESQL_PORT"], "USER": "postgres"}
    project.configure(DATABASES={"default": database}, PHIL_SITEMAP_PER_FILE=2)
    project.write("sitemaps.py", HOOK, "a")
    project.manage("migrate", "--run-syncdb")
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
