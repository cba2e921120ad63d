"""Which hooks are read as columns, and what a build says of those that are not."""

import importlib.util
import linecache
from functools import cached_property

import pytest
from django import urls
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db import models
from django.db.models import Prefetch, signals
from django.db.models.functions import Upper
from django.test.utils import isolate_apps
from django.urls import reverse, reverse_lazy
from django.utils import timezone

from django_phil_sitemap import register_contrib_sitemaps

from ..helpers import BASE, model
from .library import Atlas, Book, Shelf, fill, listed, listed_by_contrib, read

pytestmark = pytest.mark.django_db
BOOKS = Book.objects.annotate(loud=Upper("slug")).order_by("pk")
COLUMNS = "by key, as columns"


def method_of(queryset=BOOKS, location=None, base=Sitemap):
    """How a class is read, once it is known to give contrib's pages."""
    members = {"location": staticmethod(location)} if location else {}
    cls = type("Books", (base,), {"items": lambda self: queryset.all(), **members})
    fill()
    Atlas.objects.create(pk=7, slug="world", shelf_id=1)
    register_contrib_sitemaps({"books": cls})
    found, method = listed()
    assert found == listed_by_contrib(cls) != {}
    return method


def imports(book):
    """It has a docstring."""
    from django.urls import reverse as address

    return address("article", args=(book.pk,))


def through_variables(book):
    kwargs = {"category": book.shelf.slug, "slug": book.slug}
    return reverse("in-category", kwargs=kwargs)


@pytest.mark.parametrize(
    "location",
    [
        None,
        imports,
        through_variables,
        lambda book: urls.reverse("translated", kwargs={"pk": book.id}),
        lambda book: reverse_lazy("by-key", args=[f"é {book.slug}?"]),
        lambda book: book.shelf.room.get_absolute_url(),
        lambda book: reverse("about") + book.code,
        lambda book: "/%s/{}/".format(book.loud.lower()) % book.shelf_id,  # noqa: UP032
        lambda book: timezone.localtime(book.updated).strftime("/%Y/%m/%d/"),
        lambda book: f"/{book.updated:%Y}/{book.updated.month:02}/{book.sequel.sequel.slug!r}",
        lambda book: f"/{book.sequel_id or book.cover.slug}",
    ],
)
def test_what_is_recognised(location):
    assert method_of(location=location) == COLUMNS


class Shelves(Sitemap):
    prefix = "/shelves"

    def location(self, item):
        return self.prefix + super().location(item.shelf)


def test_super_and_the_classes_own_constants():
    assert method_of(Atlas.objects, base=Shelves) == COLUMNS


def test_a_models_super():
    assert method_of(Atlas.objects) == COLUMNS


def branches(book):
    if book.updated:
        return "/dated"
    return "/undated"


def leaves_unused(book):
    year = book.updated.year  # noqa: F841
    return f"/{book.pk}"


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        (branches, "branches() has `if book.updated`"),
        (leaves_unused, "leaves_unused() does not always use year"),
        (lambda book: "/" + book.trail(), "Book.trail() has"),
        (lambda book: f"/{book.shelf.book_set.count()}", "book.shelf.book_set"),
        (lambda book: book.scan.url, "book.scan"),
        (lambda book: f"/{book.lost_in.slug}", "Book.lost_in may have no constraint"),
        (lambda book: f"/{book.cover.book.pk}", "already in memory"),
        (lambda book: reverse("about", query={"a": book.pk}), "query="),
        (eval("lambda book: f'/{book.pk}'"), "has no source"),
    ],
)
def test_what_is_run(location, reason):
    assert reason in method_of(location=location)


def proxy(**members):
    meta = type("Meta", (), {"proxy": True, "app_label": "testapp"})
    with isolate_apps("tests.testapp"):
        return type("Odd", (Book,), {"__module__": __name__, "Meta": meta, **members}).objects


class Doubled:
    def __get__(self, instance, owner):
        return instance and vars(instance)["slug"] * 2

    def __set__(self, instance, value):
        vars(instance)["slug"] = value


def renaming_init(self, *args, **kwargs):
    Book.__init__(self, *args, **kwargs)
    self.slug += "-x"


@pytest.mark.parametrize(
    ("queryset", "reason"),
    [
        (proxy(__init__=renaming_init), "Odd defines __init__()"),
        (proxy(slug=Doubled()), "has `self.slug`"),
        (proxy(refresh_from_db=print), COLUMNS),
        (proxy(code=cached_property(print)), COLUMNS),
        (BOOKS.extra(select={"slug": "'same'"}), "extra()"),
        (BOOKS.prefetch_related(Prefetch("shelf", Shelf.objects.all())), "Prefetch of shelf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_models_and_querysets_with_a_say_in_their_rows(queryset, reason):
    assert reason in method_of(queryset)


@pytest.mark.parametrize("signal", [signals.pre_init, signals.post_init])
def test_a_reason_names_the_receiver(signal):
    def watch_shelves(**kwargs):
        pass

    signal.connect(watch_shelves, sender=Shelf)
    try:
        method = method_of(location=through_variables)
    finally:
        signal.disconnect(watch_shelves, sender=Shelf)
    assert f"{__name__}.test_a_reason_names_the_receiver.<locals>.watch_shelves()" in method


def test_a_base_manager_that_filters(monkeypatch):
    class Visible(models.Manager):
        def get_queryset(self):
            return super().get_queryset().exclude(slug="s1")

    manager = Visible()
    manager.model = Shelf
    monkeypatch.setattr(Shelf._meta, "base_manager", manager)
    assert "base manager of Shelf" in method_of(location=through_variables)


@pytest.mark.parametrize("date_field", ["updated", None])
def test_a_generic_sitemap(date_field):
    fill(2)
    register_contrib_sitemaps({"a": GenericSitemap({"queryset": BOOKS, "date_field": date_field})})
    found, method = listed()
    assert method == COLUMNS
    assert found[BASE + "/s/b1/"] == {date_field and Book.objects.get(pk=1).updated}


def test_a_name_that_is_imported_lazily(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "not_yet_imported.py").write_text("def path(book):\n    return '/' + book.slug\n")
    path = tmp_path / "idle.py"
    path.write_text("lazy from not_yet_imported import path\nlocation = lambda book: path(book)\n")
    spec = importlib.util.spec_from_file_location("idle", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert method_of(location=module.location) == COLUMNS


def test_source_that_changed_after_it_was_imported_is_not_read(tmp_path):
    path = tmp_path / "deployed.py"
    path.write_text("def location(self, book):\n    return '/old/' + book.slug\n")
    spec = importlib.util.spec_from_file_location("deployed", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    path.write_text("def location(self, book):\n    return '/newer/' + book.slug\n")
    linecache.checkcache()
    fill(1)
    model(queryset=BOOKS, get_location=module.location)
    assert read()[0][0].locs == [BASE + "/old/b1"]
