"""Loading by the batch gives what lazy loading gives, in a few queries."""

import copy
import gc
import pickle
import weakref

import pytest
from django.contrib.contenttypes.models import ContentType

from django_phil_sitemap.rows.related import load_by_batch

from .library import Atlas, Book, Cover, Remark, Room, Shelf, fill, outcomes

pytestmark = pytest.mark.django_db(databases=["default", "other"])
BOOKS = Book.objects.order_by("pk")


def batch(queryset):
    rows = list(queryset.all())
    load_by_batch(rows)
    return rows


@pytest.mark.parametrize(
    ("queryset", "read", "queries"),
    [
        (BOOKS, lambda book: book.slug, 0),
        (BOOKS, lambda book: book.shelf.slug, 1),
        (BOOKS, lambda book: book.sequel.slug, 1),
        (BOOKS, lambda book: book.shelf.room.slug, 2),
        (BOOKS, lambda book: book.sequel.sequel.shelf.slug, 3),
        (BOOKS, lambda book: book.cover.slug, 1),
        (BOOKS, lambda book: book.cover.book is book, 1),
        (BOOKS.using("other"), lambda book: book.shelf.room.slug, 0),
        (BOOKS.select_related("shelf"), lambda book: book.shelf.room.slug, 1),
        (BOOKS.select_related("jacket"), lambda book: book.cover.book.shelf.slug, 1),
        (BOOKS.prefetch_related("shelf"), lambda book: book.shelf.room.slug, 1),
        (BOOKS.only("pk"), lambda book: (book.slug, book.updated, book.scan.url), 3),
        (BOOKS.only("pk"), lambda book: book.shelf.slug, 2),
        (BOOKS.select_related("shelf").defer("shelf__slug"), lambda book: book.shelf.slug, 1),
        (Cover.objects.order_by("pk"), lambda cover: cover.book.cover is cover, 1),
        # The two rows whose room is gone ask for themselves.
        (BOOKS, lambda book: book.lost_in.slug, 3),
    ],
)
def test_the_same_values_in_few_queries(queryset, read, queries, django_assert_num_queries):
    fill()
    fill(using="other")
    expected, rows = outcomes(read, queryset.all()), batch(queryset)
    with django_assert_num_queries(queries):
        assert outcomes(read, rows) == expected


def test_a_large_batch(django_assert_max_num_queries):
    fill(1_200)
    rows = batch(BOOKS.defer("slug"))
    with django_assert_max_num_queries(4):
        assert len({(book.slug, book.shelf.slug, hasattr(book, "cover")) for book in rows}) == 1_200


def remark(about, key, using="default"):
    kind = about and ContentType.objects.db_manager(using).get_for_model(about)
    Remark.objects.using(using).create(kind=kind, key=key)


def test_generic_relations(django_assert_num_queries):
    fill()
    for about, key in [(Book, 1), (Book, 2), (Shelf, 1), (Shelf, 3), (None, None), (Book, "04")]:
        remark(about, key)
    rows = batch(Remark.objects.order_by("pk"))
    with django_assert_num_queries(3):
        found = [row.about and row.about.slug for row in rows[:5]] + [rows[2].about.room.slug]
    assert found == ["b1", "b2", "s1", "s3", None, "hall-default"]
    assert rows[5].about.slug == "b4"


def test_a_generic_relation_with_a_bad_key_or_in_another_database():
    fill()
    fill(using="other")
    for key in (1, 99, "x"):
        remark(Room, key)
    remark(Room, 1, using="other")
    for remarks in (Remark.objects.order_by("pk"), Remark.objects.using("other")):
        lazy, batched = (outcomes(lambda r: r.about.slug, x) for x in (remarks, batch(remarks)))
        assert batched == lazy


def test_inherited_relations(django_assert_num_queries):
    fill()
    for number in (1, 2, 3):
        Atlas.objects.create(pk=10 + number, shelf_id=number)
    rows = batch(Atlas.objects.order_by("pk"))
    with django_assert_num_queries(1):
        assert [(row.shelf.slug, row.book_ptr.pk) for row in rows][2] == ("s3", 13)


def test_rows_share_nothing_and_may_change():
    fill()
    first, second, third, *_ = batch(BOOKS)
    first.shelf.slug = "changed"
    assert second.shelf.slug == "s1"
    second.shelf_id = third.shelf_id = 6
    assert second.shelf.slug == third.shelf.slug == "s6"
    Shelf.objects.update(slug="fresh")
    first.refresh_from_db()
    assert first.shelf.slug == "fresh"


def test_a_deferred_field_of_a_deleted_row():
    fill()
    rows = batch(BOOKS.only("pk"))
    Book.objects.filter(pk=6).delete()
    assert [kind for kind, _ in outcomes(lambda book: book.slug, rows)[5:]] == [Book.DoesNotExist]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_an_ordinary_instance(clone):
    fill()
    rows = batch(BOOKS.defer("slug"))
    assert rows[0].shelf
    made = clone(rows[0])
    assert b"django_phil_sitemap" not in pickle.dumps(made)
    del rows
    assert (made.slug, made.cover.slug, made.shelf.room.slug) == ("b1", "c1", "hall-default")


def test_a_batch_is_freed_without_the_collector():
    fill()
    gc.disable()
    try:
        rows = batch(BOOKS.defer("slug"))
        book = rows[0]
        held = [book, book.shelf, book.shelf.room, book.cover, book.cover.book, book.slug and book]
        held = [weakref.ref(each) for each in held]
        del rows, book
        assert [each() for each in held] == [None] * 6
    finally:
        gc.enable()
