from contextlib import suppress

from django.apps import AppConfig
from django.core import checks
from django.core.signals import request_started
from django.utils.translation import gettext_lazy as _


class PhilSitemapConfig(AppConfig):
    name = "django_phil_sitemap"
    verbose_name = _("Sitemaps")

    def ready(self) -> None:
        checks.register(check_sitemaps, "sitemaps")
        checks.register(check_sitemaps_deploy, "sitemaps", deploy=True)
        request_started.connect(import_urlconfs_first)


def import_urlconfs_first(**kwargs: object) -> None:
    """A queryset in a URLconf would otherwise keep what a manager shows the first visitor."""
    from .sites.urlconfs import import_urlconfs

    with suppress(Exception):  # The request itself will meet the error, and report it.
        import_urlconfs()
        request_started.disconnect(import_urlconfs_first)


# The checks import the whole app, which a process that only serves pages never needs. A lazy
# import would not do, since Django looks at every name in this module.
def check_sitemaps(**kwargs: object) -> list[checks.CheckMessage]:
    from .checks import check_project

    return check_project()


def check_sitemaps_deploy(**kwargs: object) -> list[checks.CheckMessage]:
    from .checks import check_deployment

    return check_deployment()
