import sys
from importlib import import_module

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.db.models.signals import post_delete, post_save
from django.test import TestCase
from django.urls import include, path
from wagtail import signals
from wagtail import urls as wagtail_urls
from wagtail.models import Locale, Page, PageViewRestriction, Site

from django_phil_sitemap import build_sitemaps

from ..helpers import BASE, alternates, crawl
from ..manual import import_recipe

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    *i18n_patterns(path("", include(wagtail_urls))),
]
pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]


@pytest.fixture
def recipe(monkeypatch):
    import_recipe(monkeypatch, "home/sitemaps.py")
    monkeypatch.delitem(sys.modules, "tests.recipes.wagtail_signals", raising=False)
    module = import_module("tests.recipes.wagtail_signals")
    yield
    for signal in (signals.page_published, signals.page_unpublished):
        signal.disconnect(module.page_changed)
    for signal in (signals.page_slug_changed, signals.post_page_move):
        signal.disconnect(module.addresses_changed)
    post_save.disconnect(module.alias_created)
    for signal in (post_save, post_delete):
        signal.disconnect(module.privacy_changed, sender=PageViewRestriction)


def entries():
    files = [xml for name, xml in crawl().items() if name != "index"]
    return {loc: links for xml in files for loc, links in alternates(xml).items()}


def page(slug):
    return Page.objects.get(slug=slug, locale__language_code="en")


def add(parent, slug, **fields):
    return parent.add_child(instance=Page(title=slug, slug=slug, **fields))


def rename(slug, new):
    edited = page(slug)
    edited.slug = new
    edited.save_revision().publish()


def test_the_recipe_keeps_a_build_equal_to_todays_pages(settings, recipe):
    settings.PHIL_SITEMAP_SITES, settings.PHIL_SITEMAP_BASE_URL = None, BASE
    settings.PHIL_SITEMAP_PER_FILE = 2
    _, french = (Locale.objects.create(language_code=code) for code in ("en", "fr"))
    home = add(Page.add_root(title="Root", slug="root"), "start")
    Site.objects.create(hostname="example.com", port=443, root_page=home, is_default_site=True)
    for slug in ("blog", "shop", "about"):
        add(page("start"), slug)
    add(page("blog"), "post")
    add(page("start"), "draft", live=False)
    for slug in ("start", "blog", "post", "about"):
        page(slug).copy_for_translation(french).save_revision().publish()
    build_sitemaps()
    assert BASE + "/fr/blog/post/" in entries()
    edits = [
        lambda: page("draft").save_revision().publish(),
        lambda: rename("blog", "news"),
        lambda: page("news").move(page("shop"), pos="last-child"),
        lambda: PageViewRestriction.objects.create(page=page("shop"), restriction_type="login"),
        lambda: PageViewRestriction.objects.get().delete(),
        lambda: page("about").create_alias(update_slug="alias"),
        lambda: PageViewRestriction.objects.create(page=page("about"), restriction_type="login"),
        lambda: PageViewRestriction.objects.get().delete(),
        lambda: page("about").unpublish(),
        lambda: page("news").delete(),
    ]
    for number, edit in enumerate(edits):
        before = entries()
        with TestCase.captureOnCommitCallbacks(execute=True):
            edit()
        built = entries()
        settings.PHIL_SITEMAP_SERVE_BUILT = False
        assert built == entries() != before, number
        settings.PHIL_SITEMAP_SERVE_BUILT = True
