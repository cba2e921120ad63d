"""What a module registers counts for the hosts whose URL tree holds that module's patterns."""

import sys
import uuid
from importlib import import_module

import pytest

from django_phil_sitemap import list_urls

REGISTERS = """
from django.urls import include, path
from django_phil_sitemap import UrlProvider, register

@register
class Pages(UrlProvider):
    section = "pages"

    def provide(self, container, section):
        container.add(self.url("/" + __name__.partition(".")[2]))
"""
OWN = "\nurlpatterns = [path('own/', print)]\n"
FILES = {
    "__init__": """
def by_host(get_response):
    def middleware(request):
        request.urlconf = f"{__name__}.{request.get_host().partition('.')[0]}.urls"
        return get_response(request)
    return middleware
""",
    "shared": REGISTERS,
    "blog": REGISTERS + OWN,
    "www/urls": REGISTERS + OWN + "from .. import blog, shared\nurlpatterns += blog.urlpatterns",
    "www/sitemaps": REGISTERS,
    "docs/urls": REGISTERS + "from .. import blog\nurlpatterns = [path('b/', include(blog))]",
    "docs/sitemaps": REGISTERS,
    "api/urls": "from django.urls import path" + OWN,
    "shop/urls": REGISTERS + OWN + "from ..www import urls\nurlpatterns += urls.urlpatterns",
}
WWW = {"blog", "shared", "www.sitemaps", "www.urls"}
EXPECTED = {
    "www": WWW,
    "docs": {"blog", "shared", "docs.sitemaps", "docs.urls"},
    "api": {"shared"},
    "shop": {*WWW, "shop.urls"},
}


@pytest.fixture
def package(settings, tmp_path, monkeypatch):
    name = f"hosts_{uuid.uuid4().hex}"
    for module, text in FILES.items():
        (file := tmp_path / name / f"{module}.py").parent.mkdir(exist_ok=True)
        file.write_text(text)
        (file.parent / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    settings.ROOT_URLCONF, settings.MIDDLEWARE = f"{name}.www.urls", [f"{name}.by_host"]
    yield name
    for module in [each for each in sys.modules if each.startswith(name)]:
        del sys.modules[module]


def listed(host):
    return {url.loc.rpartition("/")[2] for url in list_urls(base_url=f"https://{host}.example")}


@pytest.mark.parametrize("order", [list(EXPECTED), list(reversed(EXPECTED))])
@pytest.mark.parametrize("early", [[], ["docs.sitemaps", "docs.urls", "shop.urls"]])
def test_the_order_of_imports_and_of_requests_makes_no_difference(package, order, early):
    for module in early:
        import_module(f"{package}.{module}")
    for host in order * 2:
        assert listed(host) == EXPECTED[host]


def test_an_apps_sitemaps_are_for_every_host_unless_its_urls_are_a_hosts(package, settings):
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, f"{package}.docs"]
    assert listed("api") == {"shared", "docs.sitemaps"}
    settings.PUBLIC_SCHEMA_URLCONF = f"{package}.docs.urls"
    assert listed("api") == {"shared"}
    assert listed("docs") == EXPECTED["docs"]
