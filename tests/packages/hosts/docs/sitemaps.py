from django.contrib.sitemaps import Sitemap
from django.urls import reverse

from django_phil_sitemap import register_contrib_sitemaps


class Contents(Sitemap):
    def items(self):
        return ["contents"]

    def location(self, name):
        return reverse(name)


register_contrib_sitemaps({"contents": Contents})
