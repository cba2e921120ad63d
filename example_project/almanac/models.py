from django.db import models
from django.urls import reverse


class Constellation(models.Model):
    name = models.CharField(max_length=50)
    slug = models.SlugField(unique=True)
    season = models.CharField(max_length=10, db_index=True)
    updated_at = models.DateTimeField()

    def __str__(self):
        return self.name

    def get_absolute_url(self):
        return reverse("constellation", args=[self.slug])


class Entry(models.Model):
    """A night in the observing log."""

    title = models.CharField(max_length=100)
    published = models.BooleanField(default=True)
    observed_at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = "entries"

    def __str__(self):
        return self.title

    def get_absolute_url(self):
        return reverse("entry", args=[self.pk])
