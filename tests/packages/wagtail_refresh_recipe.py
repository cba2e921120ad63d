"""Refreshes the sitemap when a Wagtail page is published, withdrawn, moved or made private."""

from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from wagtail.models import Page, PageViewRestriction
from wagtail.signals import page_published, page_slug_changed, page_unpublished, post_page_move

from django_phil_sitemap import refresh_sitemaps


def refresh(pages):
    # A page's translations link to it, so their entries change too.
    related = Page.objects.filter(translation_key__in=pages.values("translation_key"))
    refresh_sitemaps(Page, related.values_list("pk", flat=True))


@receiver([page_published, page_unpublished])
def page_changed(instance, **kwargs):
    refresh(Page.objects.filter(pk=instance.pk))


@receiver([page_slug_changed, post_page_move])
def addresses_changed(instance, **kwargs):
    refresh(Page.objects.descendant_of(instance, inclusive=True))


@receiver([post_save, post_delete], sender=PageViewRestriction)
def privacy_changed(instance, **kwargs):
    for page in Page.objects.filter(pk=instance.page_id):
        addresses_changed(page)
