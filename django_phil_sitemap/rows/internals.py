"""What a queryset is like, and how it can be reshaped without changing which rows it gives.

This is the one module that looks inside Django's querysets and their SQL queries.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import QuerySet
from django.db.models.query import (
    FlatValuesListIterable,
    ModelIterable,
    NamedValuesListIterable,
    ValuesIterable,
    ValuesListIterable,
)
from django.db.models.sql.constants import INNER
from django.db.models.utils import create_namedtuple_class

from ..providers.lookups import AnyQuerySet

# Makes a row from the names and the values of its columns.
Shape = Callable[[Sequence[str], tuple[Any, ...]], Any]
_SHAPES: dict[type, Shape] = {
    ValuesIterable: lambda names, row: dict(zip(names, row, strict=True)),
    ValuesListIterable: lambda names, row: row,
    FlatValuesListIterable: lambda names, row: row[0],
    NamedValuesListIterable: lambda names, row: create_namedtuple_class(*names)(*row),
}
# Whole rows can be large, so no more than this many are held at once.
INSTANCES_AT_ONCE = 1_000


def yields_instances(queryset: AnyQuerySet) -> bool:
    return issubclass(queryset._iterable_class, ModelIterable)


def yields_dicts(queryset: AnyQuerySet) -> bool:
    return issubclass(queryset._iterable_class, ValuesIterable)


def shape_of(queryset: AnyQuerySet) -> Shape | None:
    """What gives a row of values the queryset's own form, if that is one of Django's."""
    return _SHAPES.get(queryset._iterable_class)


def selected_names(queryset: Any) -> list[str]:
    """What a values() or values_list() queryset selects, in its order."""
    query = queryset.query
    return list(
        query.selected or [*query.extra_select, *query.values_select, *query.annotation_select]
    )


def is_loaded(items: object) -> bool:
    return getattr(items, "_result_cache", None) is not None


def own_fetching(queryset: AnyQuerySet) -> str | None:
    """The method with which its class may change or hide the rows that the database gives."""
    for name in ("_fetch_all", "__iter__", "__getitem__"):
        method = getattr(type(queryset), name)
        if method is not getattr(QuerySet, name):
            return str(method.__qualname__)
    return None


def may_hide_rows(queryset: AnyQuerySet) -> bool:
    is_djangos = queryset._iterable_class is ModelIterable or shape_of(queryset)
    return not is_djangos or bool(own_fetching(queryset))


def each_row(queryset: AnyQuerySet) -> Iterator[Any]:
    """The rows that iterating gives. Unless the class has a say, they are not all held at once."""
    if own_fetching(queryset) or is_loaded(queryset):
        return iter(queryset)
    return queryset.iterator(INSTANCES_AT_ONCE)


def reads_by_key(queryset: AnyQuerySet) -> bool:
    """Whether ordering and filtering by key leave the rows as they are."""
    query: Any = queryset.query
    if query.is_sliced or query.distinct_fields or query.combinator or query.extra_tables:
        return False
    if any(part.contains_over_clause for part in (query.where, *query.annotations.values())):
        return False
    if yields_instances(queryset):
        # Ordering through a to-many relation changes what an aggregate counts.
        return not query.group_by or not any(map(_is_to_many, _late_joins(queryset)[1]))
    # Reading the key as well would change what is distinct or grouped, or the shape of a row.
    is_reshaped = query.distinct or query.group_by or queryset.model._meta.is_composite_pk
    return not is_reshaped and not may_hide_rows(queryset)


def joins_many(queryset: AnyQuerySet) -> bool:
    """Whether a join can repeat a key."""
    return any(map(_is_to_many, queryset.query.alias_map.values()))


def selects_from_joins(queryset: AnyQuerySet) -> bool:
    """Whether a row can hold more than what its key decides."""
    query: Any = queryset.query
    return bool(query.annotation_select or query._filtered_relations) or not yields_instances(
        queryset
    )


def has_no_ties(queryset: AnyQuerySet) -> bool:
    """Whether its order is the same in every query, so that its slices fit together."""
    names = {each.removeprefix("-") for each in queryset.query.order_by if isinstance(each, str)}
    is_by_key = not names.isdisjoint({"pk", queryset.model._meta.pk.name})
    return is_by_key and not joins_many(queryset) and not queryset.query.combinator


def is_enforced(link: Any) -> bool:
    """Whether the database makes sure that the row which this field names exists."""
    if not getattr(link, "db_constraint", False):
        return False
    return all(each._meta.concrete_model._meta.managed for each in (link.model, link.related_model))


def with_hiding_joins(queryset: AnyQuerySet) -> AnyQuerySet:
    """The same rows, whatever is then done to the ordering or to select_related().

    Those two join other tables, and an inner join leaves out each row whose related row is gone.
    """
    query, joins = _late_joins(queryset)
    if all(join.join_type != INNER or is_enforced(join.join_field) for join in joins):
        return queryset
    kept: Any = queryset.all()
    kept._query = query
    return kept  # type: ignore[no-any-return]


def with_columns(queryset: AnyQuerySet, expressions: Mapping[str, Any]) -> AnyQuerySet:
    """The same rows with more annotations, which are NULL where a related row is gone."""
    if not expressions:
        return queryset
    annotated = queryset.annotate(**expressions)
    tables: dict[str, Any] = annotated.query.alias_map
    new = [name for name in tables if not queryset.query.alias_refcount.get(name)]
    joins = {name: tables[name] for name in new if tables[name].join_type == INNER}
    if not all(is_enforced(join.join_field) for join in joins.values()):
        tables.update((name, join.promote()) for name, join in joins.items())
    return annotated


def for_questions(queryset: AnyQuerySet) -> AnyQuerySet:
    """The same rows, in a queryset that can safely be asked for other columns or a count."""
    if own_fetching(queryset):
        queryset = QuerySet(queryset.model, queryset.query.chain(), queryset.db)
    if queryset.query.group_by is True:
        # Django groups by what is selected at the first values(), so that must be everything.
        queryset = queryset.values()
    return queryset.prefetch_related(None)


def with_first_bounds(queryset: AnyQuerySet, bounds: Mapping[str, Any]) -> AnyQuerySet:
    """Filter by key. SQLite goes by the first bound on each side, which must not be a wider one."""
    if bounds:
        queryset = queryset.filter(**bounds)
        terms = queryset.query.where.children
        terms[:] = terms[-len(bounds) :] + terms[: -len(bounds)]
    return queryset


def _late_joins(queryset: AnyQuerySet) -> tuple[Any, list[Any]]:
    """A copy of the query as Django completes it to write SQL, and the joins that this uses."""
    query: Any = queryset.query.clone()
    query.get_initial_alias()
    before = dict(query.alias_refcount)
    try:
        query.get_compiler(queryset.db).pre_sql_setup()
    except EmptyResultSet:
        return query, []
    used = [name for name, count in query.alias_refcount.items() if count > before.get(name, 0)]
    return query, [query.alias_map[name] for name in used if query.alias_map[name].join_type]


def _is_to_many(table: Any) -> bool:
    link = getattr(table, "join_field", None)
    return bool(link and (link.one_to_many or link.many_to_many))
