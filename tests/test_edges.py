"""Central rules, at the edges where no other test would see them break."""

import pytest
from django.core.management import call_command

from .helpers import BASE, articles, get, model, pages, slugs
from .testapp.models import Article

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(("typed", "written"), [("'", "&apos;"), ("&", "&amp;")])
def test_each_character_is_escaped_when_it_is_the_only_one(typed, written):
    articles(1)
    model(get_location=lambda self, obj: f"/{obj.slug}{typed}s")
    assert f"<loc>{BASE}/a1{written}s</loc>" in get("/sitemap-articles.xml").text


@pytest.fixture
def keys_given_back(transactional_db):
    """MariaDB's next key survives a rollback, so later tests would find none left."""
    yield
    call_command("flush", interactive=False, verbosity=0)


@pytest.mark.parametrize("per_file", [1, 2])
@pytest.mark.parametrize("first", [-(2**63), 2**63 - 6], ids=["lowest", "highest"])
def test_the_last_possible_key_has_a_live_window(first, per_file, keys_given_back):
    keys = range(first, first + 6)
    Article.objects.bulk_create(Article(pk=key, slug=f"a{key}") for key in keys)
    model(per_file=per_file)
    assert pages() == slugs(*keys)
