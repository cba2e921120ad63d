import uuid

from django.db import models
from django.urls import reverse


class Category(models.Model):
    slug = models.CharField(max_length=200)
    updated = models.DateTimeField(null=True)


class Tag(models.Model):
    name = models.CharField(max_length=50)


class Article(models.Model):
    slug = models.CharField(max_length=2000)
    kind = models.CharField(max_length=200, null=True)
    updated = models.DateTimeField(null=True)
    day = models.DateField(null=True)
    photo = models.FileField(blank=True)
    category = models.ForeignKey(Category, models.CASCADE, null=True)
    tags = models.ManyToManyField(Tag)

    def get_absolute_url(self):
        return reverse("by-slug", kwargs={"slug": self.slug})


class Feature(Article):
    """Its key is a link to its parent."""


class Keyed(models.Model):
    class Meta:
        abstract = True

    def get_absolute_url(self):
        return f"/k/{self.pk}/"


class UuidPage(Keyed):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)


class TextPage(Keyed):
    id = models.CharField(primary_key=True, max_length=50)


class DayPage(Keyed):
    id = models.DateField(primary_key=True)


class PairPage(models.Model):
    pk = models.CompositePrimaryKey("shelf", "place")
    shelf = models.IntegerField()
    place = models.CharField(max_length=10)

    def get_absolute_url(self):
        return f"/k/{self.shelf}-{self.place}/"


class CodeField(models.IntegerField):
    """An integer that Python sees as a code, as with django-hashid-field."""

    def from_db_value(self, value, *args):
        return f"x{value}"

    def to_python(self, value):
        return value

    def get_prep_value(self, value):
        return int(value.removeprefix("x"))


class CodePage(Keyed):
    id = CodeField(primary_key=True)
    data = models.JSONField(default=dict)
