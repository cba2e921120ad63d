"""The same wide row under each add-on."""

from dirtyfields import DirtyFieldsMixin
from django.db import models
from django.urls import reverse
from django.utils.functional import cached_property
from django_countries.fields import CountryField
from django_lifecycle import LifecycleModelMixin
from djmoney.models.fields import MoneyField
from model_utils import FieldTracker
from mptt.models import MPTTModel, TreeForeignKey
from polymorphic.models import PolymorphicModel
from treebeard.mp_tree import MP_Node


class Category(models.Model):
    slug = models.SlugField()


class Wide(models.Model):
    """Nine fields and about 1.5 kB."""

    slug = models.SlugField(db_index=False)
    title = models.CharField(max_length=200)
    photo = models.FileField()
    body = models.TextField()
    category = models.ForeignKey(Category, models.PROTECT, related_name="+")
    kind = models.IntegerField(choices=[(0, "News"), (1, "Review")])
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        abstract = True

    def get_absolute_url(self):
        return reverse("article", kwargs={"pk": self.pk, "slug": self.slug})


class Plain(Wide):
    pass


class Filed(Wide):
    def get_absolute_url(self):
        return reverse("filed", kwargs={"category": self.category.slug, "slug": self.slug})


class Branching(Wide):
    def get_absolute_url(self):
        if self.kind:
            return reverse("filed", kwargs={"category": "reviews", "slug": self.slug})
        return reverse("article", kwargs={"pk": self.pk, "slug": self.slug})


class Nested(MPTTModel, Wide):
    parent = TreeForeignKey("self", models.CASCADE, null=True)


class Pathed(MP_Node, Wide):
    pass


class Polymorphic(PolymorphicModel, Wide):
    pass


class PolymorphicChild(Polymorphic):
    stars = models.IntegerField()


class Tracked(Wide):
    tracker = FieldTracker()


class Dirty(DirtyFieldsMixin, Wide):
    pass


class Lifecycle(LifecycleModelMixin, Wide):
    pass


class Priced(Wide):
    price = MoneyField(max_digits=8, decimal_places=2, default_currency="EUR")


class Located(Wide):
    country = CountryField()


class Initialised(Wide):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.saved_slug = self.slug


class Labelled(Wide):
    @cached_property
    def label(self):
        return self.get_kind_display().lower()

    def get_absolute_url(self):
        return reverse("filed", kwargs={"category": self.label, "slug": self.slug})
