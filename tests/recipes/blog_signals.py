"""The manual of 0.2.0 gave this, so projects have copies of it that must keep working."""

from functools import partial

from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.tasks import task

from django_phil_sitemap import refresh_sitemaps

from .models import Article


@task
def refresh_rows(model, keys):
    refresh_sitemaps(model, keys)


@receiver([post_save, post_delete], sender=Article)
def article_changed(sender, instance, using, **kwargs):
    enqueue = partial(refresh_rows.enqueue, sender._meta.label, [str(instance.pk)])
    transaction.on_commit(enqueue, using)
