"""A shortcut gives what real instances give, or says why it is not taken."""

import importlib.util
import linecache
from functools import cached_property, partial
from types import GeneratorType

import pytest
from django import urls
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db import models
from django.db.models import F, Prefetch, signals
from django.db.models.functions import Upper
from django.test.utils import isolate_apps
from django.urls import reverse, reverse_lazy
from django.utils import timezone, translation
from django.utils.functional import Promise

from django_phil_sitemap import list_urls
from django_phil_sitemap.rows import routes
from django_phil_sitemap.rows.shortcuts import NeedsInstances, loads_plainly, shortcut

from ..helpers import BASE, model
from ..testapp.models import PairPage
from .library import Atlas, Book, Shelf, fill, outcomes

pytestmark = pytest.mark.django_db
BOOKS = Book.objects.annotate(loud=Upper("slug")).order_by("pk")


def by_shortcut(made, queryset):
    rows = list(queryset.values_list("pk", *made.lookups))
    columns = dict(zip(made.lookups, list(zip(*rows, strict=True))[1:], strict=True))
    results, errors = made.run(columns, len(rows))
    assert all(results[place] == "" for place in errors)
    return [
        (type(errors[place]), str(errors[place])) if place in errors else result
        for place, result in enumerate(results)
    ]


def by_instances(function, rows):
    def settled(row):
        result = function(row)
        if isinstance(result, Promise):
            return str(result)
        return list(result) if isinstance(result, GeneratorType) else result

    return outcomes(settled, rows if isinstance(rows, list) else rows.all())


def load(path, source):
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def imports(book):
    """It has a docstring."""
    from django.urls import reverse as address

    return address("article", args=(book.pk,))


def through_variables(book):
    kwargs = {"category": book.shelf.slug, "slug": book.slug}
    return reverse("in-category", kwargs=kwargs)


def branches(book):
    room = book.shelf.room
    if not book.updated:
        return None
    if room is None:
        return reverse("article", args=[book.pk])
    return room.get_absolute_url() if book.pk > 2 else ""


def builds_up(book):
    kwargs = {"slug": book.slug}
    if book.sequel_id:
        kwargs["category"] = book.sequel.slug
    return reverse("in-category" if book.sequel else "by-slug", kwargs=kwargs) + "#top"


def catches(book):
    try:
        return book.cover.get_absolute_url()
    except models.ObjectDoesNotExist:
        return book.get_absolute_url()


def overrides_language(book):
    with translation.override("fr" if book.pk % 2 else "de"):
        return reverse("translated", args=[book.pk])


def switch(number):
    translation.activate("fr" if number % 2 else "de")


def switches_language(book):
    switch(book.pk)
    return reverse("translated", args=[book.pk])


def encode(number):
    return f"{number:x}".zfill(4)


def encodes(book):
    return reverse("by-slug", args=[encode(book.pk) + translation.get_language()])


def generates(book):
    yield book.code
    yield book.get_absolute_url()


def helper(prefix, row, *, suffix="/"):
    return prefix + row.slug + suffix


class Shelves(Sitemap):
    prefix = "/shelves"

    def location(self, item):
        return self.prefix + super().location(item.shelf) + self.tail(item=item)

    @staticmethod
    def tail(item):
        return item.code


# Each of these reverses every good row without Django's reverse().
COMPILED = [
    Book.get_absolute_url,
    Sitemap().location,
    Shelves().location,
    imports,
    through_variables,
    branches,
    builds_up,
    catches,
    overrides_language,
    switches_language,
    encodes,
    generates,
    lambda book: urls.reverse("translated", kwargs={"pk": book.id}),
    lambda book: reverse_lazy("translated", args=[book.pk]),
    lambda book: reverse(viewname="by-key", args=[f"é {book.slug}?"]),
    lambda book: reverse("by-key", args=[f"中/{book.slug}"]),
    lambda book: book.shelf.room.get_absolute_url(),
]
OTHERS = [
    lambda book: None,
    lambda book: (book.pk, ()),
    lambda book: reverse("about") + book.slug,
    lambda book: reverse("article", args=[book.pk], query={"a": book.slug}),
    lambda book: reverse("nope", args=[book.pk]),
    lambda book: reverse("article", args=[book.pk], kwargs={"pk": 1}),
    lambda book: "/%s/{}/".format(book.loud.lower()) % book.shelf_id,  # noqa: UP032
    lambda book: timezone.localtime(book.updated).strftime("/%Y/%m/%d/") if book.updated else "",
    lambda book: f"/{book.updated:%Y}/{book.sequel.sequel.slug}",
    lambda book: book.sequel and book.sequel.code,
    lambda book: helper("/", book.sequel, suffix=book.slug),
    lambda book: [book.scan.url] if book.scan else [book.scan.name],
    lambda book: book.sequel.scan.url,
    lambda book: (book.cover.pk, book.cover.slug),
    lambda book: (hasattr(book, "cover"), hasattr(book, "nope"), getattr(book, "nope", 1)),
    lambda book: getattr(book.sequel.sequel, "slug", "none"),
    lambda book: (book.__class__.__name__, book._meta.model_name, book.sequel.KIND),
    lambda book: (code for code in ("en", "fr") if book.sequel.pk > 2),
]


@pytest.mark.parametrize("function", COMPILED + OTHERS)
def test_the_same_as_instances(function, django_assert_num_queries):
    fill()
    with django_assert_num_queries(0):
        made = shortcut(function, BOOKS)
    for language in ("en", "fr"):
        with translation.override(language):
            assert by_shortcut(made, BOOKS) == by_instances(function, BOOKS)


@pytest.mark.parametrize("function", COMPILED)
def test_good_rows_never_reach_djangos_reverse(function, monkeypatch):
    fill(2)
    with translation.override("en"):
        expected = by_instances(function, BOOKS)
        monkeypatch.setattr(urls.URLResolver, "_reverse_with_prefix", None)
        assert by_shortcut(shortcut(function, BOOKS), BOOKS) == expected


@pytest.mark.parametrize("function", [Sitemap().location, imports, through_variables])
def test_the_usual_shapes_hand_over_whole_columns(function, monkeypatch):
    fill(2)
    made = shortcut(function, BOOKS)
    monkeypatch.setattr(routes.Route, "path", None)
    monkeypatch.setattr("django_phil_sitemap.rows.shortcuts.each_of", None)
    monkeypatch.setattr(routes, "each_of", None)
    assert by_shortcut(made, BOOKS) == by_instances(function, BOOKS)


def test_a_helper_that_only_computes_keeps_the_route_for_the_batch(monkeypatch):
    fill()
    monkeypatch.setattr(routes, "get_language", None)
    assert by_shortcut(shortcut(encodes, BOOKS), BOOKS) == by_instances(encodes, BOOKS)


def test_inheritance_and_composite_keys():
    fill()
    Atlas.objects.create(slug="world", shelf_id=1, pk=7)
    PairPage.objects.create(shelf=1, place="a")
    for function, kind, expected in [
        (Atlas.get_absolute_url, Atlas, "/s/world/maps/"),
        (lambda atlas: (atlas.pk, atlas.id, atlas.book_ptr.code), Atlas, (7, 7, "book-7")),
        (lambda pair: pair.pk, PairPage, (1, "a")),
    ]:
        queryset = kind.objects.all()
        assert by_shortcut(shortcut(function, queryset), queryset) == [expected]


@pytest.mark.parametrize(
    ("function", "column"),
    [
        (lambda book: book.updated, "updated"),
        (lambda book: book.loud, "loud"),
        (lambda book: book.shelf.slug, "shelf__slug"),
        (lambda book: getattr(book, "updated", None), "updated"),
        (GenericSitemap({"queryset": BOOKS, "date_field": "updated"}).lastmod, "updated"),
        (GenericSitemap({"queryset": BOOKS}).lastmod, None),
        (lambda book: book.sequel.updated, None),
        (lambda book: book.cover.slug, None),
        (lambda book: book.updated or None, None),
    ],
)
def test_a_function_that_only_returns_a_column(function, column):
    fill()
    made = shortcut(function, BOOKS)
    assert made.returns == ([column] if column else [])
    assert by_shortcut(made, BOOKS) == by_instances(function, BOOKS)


def writes(book):
    book.slug = "x"


def rebinds(book):
    while book.sequel_id:
        book = book.sequel
    return book.slug


def reads_before_binding(book):
    found = []
    for _ in range(2):
        found += [str(shelf)] if found else [""]  # noqa: F821
        shelf = book.shelf  # noqa: F841
    return found


def counts(book):
    global COUNT


class Once:
    seen, numbers = set(), iter(range(9))

    def by_method(self, book):
        self.seen.add(book.slug)

    def by_alias(self, book):
        seen = self.seen
        seen[book.slug] = True

    def by_helper(self, book):
        return book.slug if self.is_new(book.slug) else None

    def is_new(self, slug):
        return slug not in self.seen and not self.seen.add(slug)


def variadic(*rows):
    return rows[0].slug


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda book: str(book), r"passes the row to str\(\)"),
        (lambda book: [book], "uses the row book as a value"),
        (lambda book: f"{book.shelf}", "Book.shelf, which is not the value of a column"),
        (lambda book: book.sequel or book.slug, "Book.sequel"),
        (lambda book: book.shelf.book_set.count(), "Shelf.book_set"),
        (lambda book: book.scan.size, "Book.scan"),
        (lambda book: book.get_absolute_url, "Book.get_absolute_url"),
        (lambda book: book.__dict__, "Book.__dict__"),
        (lambda book: book.sequel.loud, "Book.loud"),
        (lambda book: book.lost_in.slug, "no constraint"),
        (lambda book: book.cover.book.code, "follows testapp.Cover.book twice"),
        (lambda book: getattr(book, book.slug), "a name that may vary"),
        (lambda book: hasattr(book, "_state"), "looks for _state"),
        (lambda book: "{book.slug}".format(**locals()), "uses locals"),
        (Book.trail, r"Book.trail\(\) calls itself"),
        (writes, "changes something: book.slug"),
        (Once().by_method, r"changes something: self.seen.add\(book.slug\)"),
        (Once().by_alias, r"changes something: seen\[book.slug\]"),
        (Once().by_helper, r"Once.is_new\(\) changes something"),
        (lambda book: next(Once.numbers), "changes something: next"),
        (rebinds, "uses the name book"),
        (reads_before_binding, "uses the name shelf"),
        (counts, "global"),
        (variadic, "any number of arguments"),
        (partial(helper, "/"), "source of partial"),
        (eval("lambda book: book.slug"), "is missing or has changed"),
        ([lambda book: book.pk, lambda book: book.slug][1], "is missing or has changed"),
    ],
)
def test_what_needs_instances(function, reason):
    with pytest.raises(NeedsInstances, match=reason):
        shortcut(function, BOOKS)


def test_source_that_changed_after_it_was_imported_is_not_run(tmp_path):
    path = tmp_path / "deployed.py"
    old = load(path, "def location(book):\n    return '/old/' + book.slug\n")
    new = load(path, "def location(book):\n    return '/newer/' + book.slug\n")
    linecache.checkcache()
    assert shortcut(new.location, BOOKS).run({"slug": ["a"]}, 1) == (["/newer/a"], {})
    with pytest.raises(NeedsInstances, match="has changed"):
        shortcut(old.location, BOOKS)


def test_no_value_is_remembered(monkeypatch):
    sitemap = GenericSitemap({"queryset": BOOKS, "date_field": "updated"})
    assert shortcut(sitemap.lastmod, BOOKS).returns == ["updated"]
    sitemap.date_field = "slug"
    assert shortcut(sitemap.lastmod, BOOKS).returns == ["slug"]
    made = shortcut(Shelves.tail, BOOKS)
    monkeypatch.setattr(Book, "KIND", "tome")
    assert made.run({"pk": [1]}, 1) == (["tome-1"], {})
    monkeypatch.setattr(Book, "code", property(lambda book: book.slug))
    assert shortcut(Shelves.tail, BOOKS).returns == ["slug"]


def test_an_option_that_changes_meanwhile():
    sitemap = GenericSitemap({"queryset": BOOKS})
    made = shortcut(sitemap.lastmod, BOOKS)
    sitemap.date_field = "updated"
    with pytest.raises(NeedsInstances, match="date_field changes between rows"):
        made.run({}, 2)


def test_a_relation_that_the_queryset_holds_in_memory():
    with pytest.raises(NeedsInstances, match="holds in memory"):
        shortcut(through_variables, Shelf(pk=1, slug="unsaved").book_set.all())


class Translated:
    def __get__(self, instance, owner):
        return "translated"


class Polymorphic(models.QuerySet):
    def iterator(self, chunk_size=None):
        raise NotImplementedError


class Visible(models.Manager):
    def get_queryset(self):
        return super().get_queryset().exclude(slug="")


def proxy(base=Book, options=(), **members):
    meta = type("Meta", (), {"proxy": True, "app_label": "testapp", **dict(options)})
    with isolate_apps("tests.testapp"):
        return type("Odd", (base,), {"__module__": __name__, "Meta": meta, **members})


@pytest.mark.parametrize(
    ("queryset", "reason"),
    [
        *(
            (proxy(**{name: getattr(Book, name, print)}).objects.all(), f"Odd defines {name}")
            for name in ("__init__", "from_db", "__getattr__", "__setattr__", "refresh_from_db")
        ),
        (proxy(slug=Translated()).objects.all(), "Odd.slug is set by Translated"),
        (Polymorphic(Book), "Polymorphic defines iterator"),
        (BOOKS.values("slug"), "ValuesIterable"),
        (BOOKS.extra(select={"slug": "1"}), "extra"),
        (BOOKS.prefetch_related(Prefetch("shelf", to_attr="KIND")), "Prefetch of shelf"),
        (BOOKS.prefetch_related(Prefetch("shelf", Shelf.objects.none())), "Prefetch of shelf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_loading_that_is_customised(queryset, reason):
    with pytest.raises(NeedsInstances, match=reason):
        shortcut(Book.get_absolute_url, queryset)


@pytest.mark.parametrize("signal", [signals.pre_init, signals.post_init])
def test_a_receiver_matters_only_for_the_models_that_are_read(signal):
    def receiver(**kwargs):
        pass

    signal.connect(receiver, sender=Shelf)
    try:
        loads_plainly(BOOKS.prefetch_related("shelf").annotate(other=F("slug")))
        with pytest.raises(NeedsInstances, match="Shelf has a receiver"):
            shortcut(through_variables, BOOKS)
    finally:
        signal.disconnect(receiver, sender=Shelf)


def test_related_models_that_a_join_cannot_stand_for(monkeypatch):
    monkeypatch.setattr(Shelf, "__bool__", lambda shelf: False, raising=False)
    with pytest.raises(NeedsInstances, match="Shelf defines __bool__"):
        shortcut(lambda book: 1 if book.shelf else 0, BOOKS)
    monkeypatch.setattr(Shelf._meta, "base_manager", Visible())
    with pytest.raises(NeedsInstances, match="base manager of Shelf"):
        shortcut(through_variables, BOOKS)


def test_a_cached_property_is_a_write():
    kind = proxy(code=cached_property(lambda book: book.slug))
    with pytest.raises(NeedsInstances, match=r"Odd\.code"):
        shortcut(Shelves.tail, kind.objects.all())


def test_a_hook_that_remembers_rows_sees_each_once():
    def get_location(self, book):
        if book.shelf_id not in seen:
            seen.add(book.shelf_id)
            return f"/{book.slug}"

    seen = set()
    fill(4)
    model(queryset=BOOKS.filter(slug__startswith="b"), get_location=get_location)
    assert [url.loc for url in list_urls()] == [f"{BASE}/b1", f"{BASE}/b4"]
