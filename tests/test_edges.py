"""Central rules, at the edges where no other test would see them break."""

import pytest

from django_phil_sitemap import build_sitemaps
from django_phil_sitemap.rows import hooks
from django_phil_sitemap.rows.shortcuts import Shortcut

from .helpers import BASE, articles, get, model, pages, slugs
from .testapp.models import Article

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(("typed", "written"), [("'", "&apos;"), ("&", "&amp;")])
def test_each_character_is_escaped_when_it_is_the_only_one(typed, written):
    articles(1)
    model(get_location=lambda self, obj: f"/{obj.slug}{typed}s")
    assert f"<loc>{BASE}/a1{written}s</loc>" in get("/sitemap-articles.xml").text


@pytest.mark.parametrize("per_file", [1, 2])
@pytest.mark.parametrize("first", [-(2**63), 2**63 - 6], ids=["lowest", "highest"])
def test_the_last_possible_key_has_a_live_window(first, per_file):
    keys = range(first, first + 6)
    Article.objects.bulk_create(Article(pk=key, slug=f"a{key}") for key in keys)
    model(per_file=per_file)
    assert pages() == slugs(*keys)


def test_a_shortcut_is_compared_with_instances_again_in_later_files(monkeypatch):
    run = Shortcut.run

    def right_only_at_first(self, columns, count):
        results, errors = run(self, columns, count)
        return [each if each in slugs(1, 2, 3, 4, 5) else "/wrong" for each in results], errors

    monkeypatch.setattr(Shortcut, "run", right_only_at_first)
    monkeypatch.setattr(hooks, "_TRUSTED_FOR", 5)
    articles(10)
    model(per_file=5)
    build_sitemaps()
    assert pages() == slugs(*range(1, 11))
