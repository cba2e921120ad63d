"""Generated models, methods and querysets give the pages that contrib's view gives."""

import importlib.util
import random
import uuid
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.contrib.sitemaps import Sitemap
from django.db import connection
from django.db.models import Count, F, FilteredRelation, Q
from django.db.models.functions import Upper
from django.test.utils import isolate_apps

from django_phil_sitemap import register_contrib_sitemaps, unregister

from ..helpers import NOON
from .library import listed, listed_by_contrib

METHODS = 12
KEYS = {
    "models.IntegerField(primary_key=True)": int,
    "models.CharField(primary_key=True, max_length=9, db_column='k')": "k{}".format,
    "models.UUIDField(primary_key=True)": lambda number: uuid.UUID(int=number),
}
LINKS = {
    "Page": {"group": "Group", "note": "Note", "shop": "Group"},
    "Group": {"up": "Group"},
    "Note": {"page": "Page"},
}
MODULE = """
from django import urls
from django.db import models
from django.urls import reverse, reverse_lazy
from django.utils import timezone, translation

PREFIX = "/p"

def text_of(row):
    return str(row.text) + "x"

class Shy(models.QuerySet):
    def _fetch_all(self):
        super()._fetch_all()
        self._result_cache = [row for row in self._result_cache if row.code % 3]

class Base(models.Model):
    LABEL = "base"
    id = {key}
    code = models.IntegerField(unique=True)
    text = models.CharField(max_length=20, null=True)
    moment = models.DateTimeField(null=True)
    edited = models.DateTimeField(null=True)
    data = models.JSONField(null=True)
    price = models.DecimalField(max_digits=5, decimal_places=2)
    objects = models.Manager()
    shy = Shy.as_manager()

    class Meta:
        abstract = True
        app_label = "testapp"
{Base}
class Group(Base):
    up = models.ForeignKey("self", models.CASCADE, null=True)
{Group}
class Page(Base):
    LABEL = "page"
    group = models.ForeignKey(Group, models.CASCADE, null={null}, to_field={to_field!r})
    shop = models.ForeignKey(Group, models.DO_NOTHING, db_constraint=False, related_name="+")
{Page}
class Note(Base):
    page = models.OneToOneField(Page, models.CASCADE, to_field={to_field!r})

class Label(Base):
    page = models.ForeignKey(Page, models.CASCADE, related_name="labels")

class Comment(Base):
    page = models.ForeignKey(Page, models.CASCADE, related_name="comments")

class Child(Page):
    class Meta:
        app_label = "testapp"
        proxy = {proxy}
{Child}
"""
# Each can follow any of those before it.
STEPS = [
    lambda rows: rows.filter(code__gt=1),
    lambda rows: rows.exclude(text="a"),
    lambda rows: rows.filter(labels__code__gt=0),
    lambda rows: rows.annotate(tag=F("labels__text")),
    lambda rows: rows.annotate(n=Count("comments")).filter(n__gte=2),
    lambda rows: rows.annotate(few=Count("comments")).filter(few__lte=1),
    lambda rows: rows.annotate(
        first=FilteredRelation("note", condition=Q(note__code__lt=3))
    ).select_related("first"),
    lambda rows: rows.select_related("shop"),
    lambda rows: rows.select_related("group", "note"),
    lambda rows: rows.prefetch_related("group"),
    lambda rows: rows.defer("text", "moment"),
    lambda rows: rows.distinct(),
    lambda rows: rows.order_by("shop__text", "code"),
    lambda rows: rows.order_by("labels__code", "code"),
    lambda rows: rows.reverse(),
    lambda rows: rows[1:6],
]


class Author:
    """Writes method number `number` of a model. It calls only those with lower numbers.

    A plain author keeps to what is usually recognised as a declaration.
    """

    def __init__(self, chance, model, number):
        self.chance, self.model, self.number = chance, model, number
        self.is_plain = chance.random() < 0.75

    def pick(self, plain, others=()):
        """One of the forms, with each <kind> in it written out."""
        forms = plain if self.is_plain else [*plain, *others, *others]
        start, *rest = self.chance.choice(forms).split("<")
        parts = (part.partition(">") for part in rest)
        return start + "".join(getattr(self, kind)() + text for kind, _, text in parts)

    def row(self):
        code, model = "self", self.model.replace("Child", "Page")
        while model in LINKS and self.chance.random() < 0.3:
            name, model = self.chance.choice(list(LINKS[model].items()))
            code += "." + name
        return code

    def earlier(self):
        number = self.chance.randrange(self.number) if self.number else None
        return "LABEL" if number is None else f"m{number}" + "()" * (number % 4 != 1)

    def inherited(self):
        call = f"super().m{self.number}" + "()" * (self.number % 4 != 1)
        return "self.LABEL" if self.model == "Base" else call

    def value(self):
        plain = [
            *["<row>.pk", "<row>.text", "<row>.code"] * 3,
            "<row>.id", "<row>.price", "<row>.LABEL", "<row>.text.lower()", "<row>.moment.year",
            "timezone.localtime(<row>.moment).strftime('%d-%H')", "text_of(self)", "self.loud",
            "<row>.<earlier>", "(<value> or <value>)", "str(<value>).zfill(3)",
        ]  # fmt: skip
        others = [
            "<row>.data['a']", "<row>.nope", "getattr(self, 'tag', 'x')", "(<row> and <row>.text)",
            "getattr(getattr(self, 'first', None), 'code', 0)", "self.labels.count()",
        ]  # fmt: skip
        return self.pick(plain, others)

    def test(self):
        return self.pick(["<row>", "<row> is None", "<value>", "<row>.code % 2"])

    def address(self):
        plain = [
            "reverse('by-key', args=[<value>])", "urls.reverse('translated', args=(<value>,))",
            "reverse('in-category', kwargs={'slug': <value>, 'category': <value>})",
            "reverse('by-key', kwargs=dict(pk=<value>))", "reverse_lazy('article', args=[<value>])",
            'f"{PREFIX}/{<value>}/{self.code:03}"', "'/x%s/%s' % (<value>, <value>)",
            "'/x{}/{a}'.format(<value>, a=<value>)", "'/x' + str(<value>)", "reverse('about')",
        ]  # fmt: skip
        others = ["(<address> if <test> else <address>)", "reverse('by-slug', None, [<value>])"]
        return self.pick(plain, others)

    def method(self):
        plain = [
            *["return <address>"] * 4,
            "return '/' + str(<inherited>).strip('/')",
            "url = <address>\nreturn url",
            "unused = <value>\nreturn <address>",
            "other = <address>\nreturn <address> or other",
            "row = <row>\nreturn f'/r/{row.code}'",
            "kwargs = {'pk': <value>}\nreturn reverse('by-key', kwargs=kwargs)",
            "from django.urls import reverse as r\nreturn r('by-key', args=[<value>])",
        ]
        others = [
            "if <test>:\n    return <address>\nreturn <address>",
            "try:\n    return <address>\nexcept Exception:\n    return '/failed'",
            "with translation.override('de' if <test> else 'en'):\n    return str(<address>)",
            "parts = <row>.data\nparts.append(self.code)\nreturn '/j/' + '-'.join(map(str, parts))",
            "self.moment = self.edited\nreturn <address>",
        ]
        body = self.pick(plain, others)
        lines = [f"def m{self.number}(self):", *("    " + line for line in body.split("\n"))]
        if self.number % 4 == 1:
            lines.insert(0, "@property")
        return "".join(f"    {line}\n" for line in lines)


def write_module(chance, key):
    def methods(model, share):
        numbers = (number for number in range(METHODS) if chance.random() < share)
        return "".join(Author(chance, model, number).method() for number in numbers)

    shares = {"Base": 1, "Group": 0.5, "Page": 0.8, "Child": 0.4}
    source = MODULE.format(
        key=key,
        null=chance.random() < 0.5,
        proxy=chance.random() < 0.5,
        to_field=chance.choice([None, "code"]),
        **{model: methods(model, share) for model, share in shares.items()},
    )
    for number in range(METHODS):
        call = f"item.m{number}" + "()" * (number % 4 != 1)
        source += f"\ndef location{number}(self, item):\n    return {call}\n"
    dates = ["item.moment", "item.edited or item.moment", "item.group.moment", "item.moment.date()"]
    for number, value in enumerate(dates):
        source += f"\ndef lastmod{number}(self, item):\n    return {value}\n"
    return source


def fill(chance, module, key):
    def make(model, number, **links):
        times = [None, NOON + timedelta(days=number), NOON + timedelta(hours=11, minutes=30)]
        return model.objects.create(
            id=key(number),
            code=number,
            text=chance.choice(["a", "B-1", "plain", "é 中", "a/b?%", "", None]),
            moment=chance.choice(times),
            edited=chance.choice(times),
            data=chance.choice([None, {"a": number}, ["a"], ["b"]]),
            price="1.50",
            **links,
        )

    groups = []
    for number in range(1, 4):
        groups.append(make(module.Group, number, up=chance.choice([None, *groups])))
    if module.Page.group.field.null:
        groups.append(None)
    for number in range(1, 9):
        shop = key(chance.choice([1, 2, 99]))
        page = make(module.Child, number, group=chance.choice(groups), shop_id=shop)
        if number % 3:
            make(module.Note, number, page=page)
        for model in (module.Label, module.Comment):
            for place in range(chance.randrange(4)):
                make(model, 10 * number + place, page=page)


@contextmanager
def generated(path, chance, key):
    path.write_text(write_module(chance, key), encoding="utf-8")
    with isolate_apps("tests.testapp"):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        models = [
            module.Group,
            module.Page,
            module.Note,
            module.Label,
            module.Comment,
            module.Child,
        ]
        tables = [model for model in models if not model._meta.proxy]
        with connection.schema_editor() as editor:
            for model in tables:
                editor.create_model(model)
        try:
            fill(chance, module, KEYS[key])
            yield module
        finally:
            with connection.schema_editor() as editor:
                for model in reversed(tables):
                    editor.delete_model(model)


def sitemap_class(chance, module):
    model = chance.choice([module.Page, module.Child])
    rows = (model.shy if chance.random() < 0.1 else model.objects).annotate(loud=Upper("text"))
    rows = rows.order_by("code")
    steps = sorted(chance.sample(range(len(STEPS)), chance.randrange(4)))
    for step in steps:
        rows = STEPS[step](rows)
    members = {
        "steps": steps,
        "items": lambda self: rows.all(),
        "location": getattr(module, f"location{chance.randrange(METHODS)}"),
        "lastmod": getattr(module, f"lastmod{chance.randrange(4)}"),
        "limit": chance.choice([3, 50_000]),
        "i18n": chance.random() < 0.15,
    }
    return type("Generated", (Sitemap,), members)


def compare(tmp_path, seed, classes):
    chance, ways = random.Random(seed), Counter()
    path = tmp_path / f"generated{seed}.py"
    with generated(path, chance, list(KEYS)[seed % len(KEYS)]) as module:
        for _ in range(classes):
            cls = sitemap_class(chance, module)
            sitemaps = register_contrib_sitemaps({"all": cls})
            found, method = listed()
            unregister(sitemaps)
            expected = listed_by_contrib(cls)
            about = (path, cls.steps, cls.location.__name__, cls.lastmod.__name__, method)
            assert found.keys() == expected.keys(), about
            assert all(found[loc] <= expected[loc] for loc in found), about
            if found:
                ways[method.partition(", since")[0]] += 1
    return ways


@pytest.mark.django_db(transaction=True)
def test_a_few_of_each_way(tmp_path):
    assert len(compare(tmp_path, seed=0, classes=30)) == 3


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", range(1, 10))
def test_many(tmp_path, seed):
    assert compare(tmp_path, seed, classes=80).total() > 20
