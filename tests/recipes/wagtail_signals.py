"""The manual of 0.2.0 gave this, so projects have copies of it that must keep working."""

from django.db.models import Q
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from wagtail.models import Page, PageViewRestriction
from wagtail.signals import page_published, page_slug_changed, page_unpublished, post_page_move

from django_phil_sitemap import refresh_sitemaps


def refresh(pages):
    # An alias shares its source's privacy, and a page's translations link to it.
    pages = Page.objects.filter(Q(pk__in=pages) | Q(alias_of__in=pages))
    related = Page.objects.filter(translation_key__in=pages.values("translation_key"))
    refresh_sitemaps(Page, related.values_list("pk", flat=True))


@receiver([page_published, page_unpublished])
def page_changed(instance, **kwargs):
    refresh(Page.objects.filter(pk=instance.pk))


@receiver(post_save)
def alias_created(instance, created, **kwargs):
    if created and isinstance(instance, Page) and instance.alias_of_id:
        page_changed(instance)


@receiver([page_slug_changed, post_page_move])
def addresses_changed(instance, **kwargs):
    refresh(Page.objects.descendant_of(instance, inclusive=True))


@receiver([post_save, post_delete], sender=PageViewRestriction)
def privacy_changed(instance, **kwargs):
    for page in Page.objects.filter(pk=instance.page_id):
        addresses_changed(page)
