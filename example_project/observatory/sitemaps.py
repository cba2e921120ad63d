"""The project's own pages. This module is found because it is beside the root URLconf."""

from django.contrib.flatpages.sitemaps import FlatPageSitemap
from django.urls import reverse_lazy

from django_phil_sitemap import UrlProvider, register, register_contrib_sitemaps

register_contrib_sitemaps({"pages": FlatPageSitemap})


@register
class Home(UrlProvider):
    section = "pages"
    x_default = True

    def provide(self, container, section):
        for url in self.translated(reverse_lazy("home"), priority=1.0):
            container.add(url)
