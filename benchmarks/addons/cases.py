"""Runs one case of the add-on benchmark in this process, and prints its figures as JSON."""

import os
from datetime import UTC, datetime, timedelta

import django
from django.core.management import call_command
from django.db import connection, transaction

from django_phil_sitemap import register_contrib_sitemaps

from ..measuring import figures, fingerprint, get, run_case, timed

django.setup()

from . import models  # noqa: E402
from .contrib import sitemaps  # noqa: E402

ROWS = int(os.environ["BENCH_ROWS"])
CATEGORIES = 200
BEGAN = datetime(2020, 1, 1, microsecond=123_456, tzinfo=UTC)


def row(model, number):
    moment = BEGAN + timedelta(seconds=number * 7_919)
    own = {
        models.Nested: {"lft": 1, "rght": 2, "tree_id": number, "level": 0},
        models.Pathed: {"path": f"{number:08}", "depth": 2},
        models.Priced: {"price": "9.99"},
        models.Located: {"country": "FR"},
    }
    return model(
        pk=number,
        slug=f"some-words-about-subject-{number}",
        title=f"Some words about subject {number}",
        photo=f"photos/{number}.jpg",
        body="Some words of the article. " * 50,
        category_id=number % CATEGORIES + 1,
        kind=number % 2,
        created_at=moment,
        updated_at=moment,
        **own.get(model, {}),
    )


def fill():
    from django.contrib.contenttypes.models import ContentType

    call_command("migrate", run_syncdb=True, verbosity=0)
    with transaction.atomic(), connection.cursor() as cursor:
        categories = (models.Category(n, f"topic-{n}") for n in range(1, CATEGORIES + 1))
        models.Category.objects.bulk_create(categories)
        for model in {sitemap.model for sitemap in sitemaps.values()}:
            model.objects.bulk_create((row(model, n) for n in range(1, ROWS + 1)), 500)
        # Every other polymorphic row is of the child class.
        for kind, model in enumerate([models.Polymorphic, models.PolymorphicChild]):
            rows = models.Polymorphic.objects.filter(kind=kind)
            rows.update(polymorphic_ctype=ContentType.objects.get_for_model(model))
        cursor.execute(
            "INSERT INTO addons_polymorphicchild (polymorphic_ptr_id, stars) "
            "SELECT id, 5 FROM addons_polymorphic WHERE kind = 1"
        )
        cursor.execute("ANALYZE")


def first_request(prefix, section):
    register_contrib_sitemaps({section: sitemaps[section]})
    connection.ensure_connection()
    with timed():
        response = get(f"{prefix}sitemap-{section}.xml")
    fingerprint([response.content])
    assert figures["listed"][0] == ROWS


if __name__ == "__main__":
    run_case(globals())
