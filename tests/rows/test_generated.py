"""Shortcuts and loading by the batch against lazy instances, on generated models and methods."""

import random
import uuid
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Upper
from django.test.utils import isolate_apps
from django.utils import translation

from django_phil_sitemap.rows.related import load_by_batch
from django_phil_sitemap.rows.shortcuts import NeedsInstances, shortcut

from ..helpers import NOON
from .test_shortcuts import by_instances, by_shortcut, load

METHODS = 16
KEYS = {
    "models.IntegerField(primary_key=True)": int,
    "models.CharField(primary_key=True, max_length=9, db_column='k')": "k{}".format,
    "models.UUIDField(primary_key=True)": lambda number: uuid.UUID(int=number),
}
LINKS = {
    "Page": {"group": "Group", "note": "Note"},
    "Group": {"up": "Group"},
    "Note": {"page": "Page"},
}
MODULE = """
from django import urls
from django.db import models
from django.urls import reverse, reverse_lazy
from django.utils import timezone, translation

def text_of(row, end=""):
    return str(row.text) + end

class Base(models.Model):
    LABEL = "base"
    id = {key}
    code = models.IntegerField(unique=True)
    text = models.CharField(max_length=20, null=True)
    moment = models.DateTimeField(null=True)
    data = models.JSONField(null=True)
    price = models.DecimalField(max_digits=5, decimal_places=2)
    scan = models.FileField()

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
{Page}
class Note(Base):
    page = models.OneToOneField(Page, models.CASCADE, to_field={to_field!r})

class Child(Page):
    class Meta:
        app_label = "testapp"
        proxy = {proxy}
{Child}
"""


class Author:
    """Writes method number `number` of a model. It calls only those with lower numbers."""

    def __init__(self, chance, model, number):
        self.chance, self.model, self.number = chance, model, number

    def pick(self, *forms):
        """One of the forms, with each <kind> in it written out."""
        start, *rest = self.chance.choice(forms).split("<")
        parts = (part.partition(">") for part in rest)
        return start + "".join(getattr(self, kind)() + text for kind, _, text in parts)

    def row(self):
        code, model = "self", self.model.replace("Child", "Page")
        while model in LINKS and self.chance.random() < 0.4:
            name, model = self.chance.choice(list(LINKS[model].items()))
            code += "." + name
        return code

    def earlier(self):
        number = self.chance.randrange(self.number) if self.number else None
        return "text" if number is None else f"m{number}" + "()" * (number % 4 != 1)

    def inherited(self):
        call = f"super().m{self.number}" + "()" * (self.number % 4 != 1)
        return "self.pk" if self.model == "Base" else call

    def value(self):
        if self.chance.random() < 0.03:
            return self.pick("<row>", "str(<row>)", "self.loud", "<row>.scan", "<row>.nope")
        return self.pick(
            *["<row>.pk", "<row>.text", "<row>.code"] * 3,
            "<row>.id", "<row>.price", "<row>.data", "<row>.data['a']", "<row>.LABEL",
            "<row>.text.lower()", "<row>.moment.year", "<row>.scan.url", "<row>.<earlier>",
            "timezone.localtime(<row>.moment).strftime('%d-%H')", "text_of(<row>, end='x')",
            "getattr(<row>, 'text', 'x')", "(<row> and <row>.text)", "(<value> or <value>)",
        )  # fmt: skip

    def test(self):
        return self.pick(
            "<row>", "not <row>", "<row> is None", "<value>", "<row>.scan", "<row>.code % 2",
            "hasattr(self, 'group')", "(<test> and <test>)", "(<test> or <test>)",
        )  # fmt: skip

    def address(self):
        return self.pick(
            "reverse('by-key', args=[<value>])", "urls.reverse('translated', args=(<value>,))",
            "reverse('in-category', kwargs={'slug': <value>, 'category': <value>})",
            "reverse('by-slug', None, [<value>])", "reverse('by-key', kwargs=dict(pk=<value>))",
            'f"/{<value>}/{<value>!r}"', "'/%s/%s' % (<value>, <value>)", "'/{}'.format(<value>)",
            "str(<address>) + '#a'", "<row>.<earlier>", "<inherited>", "<value>", "None", "''",
            "(<address> if <test> else <address>)", "reverse('article', args=[<value>])",
        )  # fmt: skip

    def method(self):
        body = self.pick(
            *["return <address>"] * 4,
            "url = <address>\nreturn url",
            "kwargs = {'pk': <value>}\nreturn reverse('by-key', kwargs=kwargs)",
            "row = <row>\nif row:\n    return row.<earlier>\nreturn <address>",
            "if <test>:\n    return <address>\nelif <test>:\n    return <address>",
            "try:\n    return <address>\nexcept Exception:\n    return <address>",
            "with translation.override('de' if <test> else 'en'):\n    return <address>",
            "from django.urls import reverse as r\nreturn r('by-key', args=[<value>])",
            "return [<address> for _ in range(2) if <test>]",
        )
        if "super()" in body and " for _ " in body:
            return self.method()
        lines = [f"def m{self.number}(self):", *("    " + line for line in body.split("\n"))]
        return "".join(f"    {line}\n" for line in ["@property"] * (self.number % 4 == 1) + lines)


def write_module(chance, key):
    def methods(model, share):
        numbers = (number for number in range(METHODS) if chance.random() < share)
        return "".join(Author(chance, model, number).method() for number in numbers)

    shares = {"Base": 1, "Group": 0.5, "Page": 0.8, "Child": 0.4}
    return MODULE.format(
        key=key,
        null=chance.random() < 0.5,
        proxy=chance.random() < 0.5,
        to_field=chance.choice([None, "code"]),
        **{model: methods(model, share) for model, share in shares.items()},
    )


def fill(chance, module, key):
    def make(model, number, **links):
        return model.objects.create(
            id=key(number),
            code=number,
            text=chance.choice(["a", "B-1", "plain", "é 中", "a/b?%", "", None]),
            moment=chance.choice([None, NOON, NOON + timedelta(hours=11, minutes=30)]),
            data=chance.choice([None, {"a": number}, ["a"]]),
            price="1.50",
            scan=chance.choice(["", "a b.png"]),
            **links,
        )

    groups = []
    for number in range(1, 4):
        groups.append(make(module.Group, number, up=chance.choice([None, *groups])))
    groups += [None] * module.Page.group.field.null
    for number in range(1, 7):
        page = make(module.Child, number, group=chance.choice(groups))
        if number % 3:
            make(module.Note, number, page=page)


def compare(module, source, counts):
    for model in (module.Page, module.Child):
        queryset = model.objects.annotate(loud=Upper("text")).order_by("code")
        for number in range(METHODS):
            method = getattr(model, f"m{number}")
            function = getattr(method, "fget", method)
            expected, rows = by_instances(function, queryset), list(queryset.all())
            load_by_batch(rows)
            assert by_instances(function, rows) == expected, (function, source)
            try:
                made = shortcut(function, queryset)
            except NeedsInstances:
                counts["refused"] += 1
            else:
                assert by_shortcut(made, queryset) == expected, (function, source)
                counts["taken"] += 1


@pytest.mark.django_db(transaction=True)
def test_generated_models_and_methods(tmp_path, seeds=range(6)):
    counts = Counter()
    for seed in seeds:
        chance = random.Random(seed)
        key = list(KEYS)[seed % len(KEYS)]
        source = write_module(chance, key)
        with isolate_apps("tests.testapp"), translation.override("fr"):
            module = load(tmp_path / f"generated{seed}.py", source)
            tables = [module.Group, module.Page, module.Note, module.Child]
            tables = [model for model in tables if not model._meta.proxy]
            with connection.schema_editor() as editor:
                for model in tables:
                    editor.create_model(model)
            try:
                fill(chance, module, KEYS[key])
                compare(module, source, counts)
            finally:
                with connection.schema_editor() as editor:
                    for model in reversed(tables):
                        editor.delete_model(model)
    assert counts["taken"] > 2 * counts["refused"] > 0
