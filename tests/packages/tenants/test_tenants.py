"""django-tenants on PostgreSQL: each domain lists its own schema's rows, in every kind of build."""

import multiprocessing

import pytest
from celery import Celery
from celery.contrib.testing.worker import start_worker
from django.apps import apps
from django.contrib.flatpages.models import FlatPage
from django.contrib.flatpages.sitemaps import FlatPageSitemap
from django.contrib.sites.models import Site
from django.db import connection, transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.test import Client
from django_tenants.utils import schema_context

from django_phil_sitemap import (
    BuildError,
    ModelProvider,
    build_sitemaps,
    explain_address,
    list_urls,
    register,
    register_contrib_sitemaps,
)

from ...audit.helpers import audit_json
from ...helpers import articles, command, crawl, locs, published
from ...manual import import_recipe
from ...project import wait_until
from ...testapp.models import Article
from . import urls
from .models import Domain, Tenant

pytestmark = pytest.mark.django_db(transaction=True)
NUMBERS = {"a": [1, 2, 3], "b": [11, 12, 13, 14, 15]}
EXPECTED = {
    name: [f"https://{name}.example/s/a{n}/" for n in numbers] for name, numbers in NUMBERS.items()
}


class Articles(ModelProvider):
    queryset = Article.objects.all()
    per_file = 2


class Again(ModelProvider):
    """A second job for the pool, with no pages."""

    section = "none"
    queryset = Article.objects.filter(pk=0)


@pytest.fixture(autouse=True)
def tenants(transactional_db):
    for name, numbers in NUMBERS.items():
        tenant = Tenant.objects.create(schema_name=name)
        Domain.objects.create(tenant=tenant, domain=f"{name}.example")
        connection.cursor().execute(f"CREATE SCHEMA {name}")
        with schema_context(name):
            with connection.schema_editor() as editor:
                for model in [*apps.get_app_config("testapp").get_models(), Site, FlatPage]:
                    editor.create_model(model)
            articles(len(numbers), first=numbers[0])
    register(Articles)
    register(Again)
    yield
    connection.set_schema_to_public()
    connection.cursor().execute("DROP SCHEMA a, b CASCADE")


def served():
    files = {name: crawl(host=f"{name}.example") for name in NUMBERS}
    connection.set_schema_to_public()
    return {
        name: [loc for file, xml in each.items() if file != "index" for loc in locs(xml)]
        for name, each in files.items()
    }


def built():
    """What is served once the rows are gone."""
    for name in NUMBERS:
        with schema_context(name):
            Article.objects.all().delete()
    return served()


def listed(name):
    return [url.loc for url in list_urls(base_url=f"https://{name}.example")]


def sessions():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        return cursor.fetchone()[0]


def test_live_and_listed_with_no_connection_left_open():
    assert served() == EXPECTED
    assert {name: listed(name) for name in NUMBERS} == EXPECTED
    wait_until(lambda: sessions() == 1, seconds=5)


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", [None, "fork", "forkserver", "spawn"])
def test_a_build_started_from_one_tenant(monkeypatch, method):
    context = multiprocessing.get_context(method)
    monkeypatch.setattr(multiprocessing, "get_context", lambda *args: context)
    with schema_context("a"):
        report = build_sitemaps(parallel=2 if method else 1)
        assert connection.schema_name == "a" and Article.objects.count() == 3
    assert not any(site.notes for site in report.sites)
    assert built() == EXPECTED


def test_celery():
    with Celery(broker="memory://", backend="cache+memory://") as app:
        app.conf.broker_transport_options = {"polling_interval": 0.05}
        app.autodiscover_tasks(["django_phil_sitemap"], force=True)
        with start_worker(app, perform_ping_check=False):
            command("--celery")
            wait_until(lambda: all(published(f"https://{n}.example").exists for n in NUMBERS), 30)
    assert built() == EXPECTED


def test_base_url_with_no_list_of_sites(settings):
    del settings.PHIL_SITEMAP_SITES
    assert build_sitemaps(base_url="https://b.example").sections[0].pages == 5


def test_an_open_transaction_is_seen_and_keeps_its_tenant():
    with transaction.atomic():
        with schema_context("b"):
            articles(1, first=16)
        with schema_context("a"):
            assert Article.objects.count() == 3
            assert listed("b") == [*EXPECTED["b"], "https://b.example/s/a16/"]
            assert connection.schema_name == "a" and Article.objects.count() == 3


def test_a_domain_with_no_tenant_fails_alone(settings):
    settings.PHIL_SITEMAP_SITES = ["https://gone.example", "https://b.example"]
    with pytest.raises(BuildError, match=r"answered 404.*PHIL_SITEMAP_SITE_CONTEXT") as caught:
        build_sitemaps()
    assert [site.published for site in caught.value.report.sites] == [False, True]


def test_flatpages_in_a_tenants_own_table_of_sites():
    for name in NUMBERS:
        with schema_context(name):
            FlatPage.objects.create(url=f"/{name}/").sites.add(Site.objects.create(pk=1))
    register_contrib_sitemaps({"flat": FlatPageSitemap})
    for name in NUMBERS:
        assert set(listed(name)) == {*EXPECTED[name], f"https://{name}.example/{name}/"}


def test_tenants_in_subfolders(settings):
    settings.MIDDLEWARE = ["django_tenants.middleware.TenantSubfolderMiddleware"]
    settings.TENANT_SUBFOLDER_PREFIX = "t"
    settings.PHIL_SITEMAP_SITES = [f"https://example.com/t/{name}.example" for name in NUMBERS]
    base = settings.PHIL_SITEMAP_SITES[0]
    client = Client(headers={"host": "example.com"})
    for _ in ("live", "built"):
        first = locs(client.get("/t/a.example/sitemap.xml").content)[0]
        assert first.startswith(base + "/sitemap-")
        pages = locs(client.get(first.removeprefix("https://example.com")).content)
        assert pages == [base + "/s/a1/", base + "/s/a2/"]
        build_sitemaps()


def test_the_manuals_list_of_tenants(settings, monkeypatch):
    Domain.objects.create(tenant=Tenant.objects.create(schema_name="public"), domain="hq.example")
    tenant = Tenant.objects.get(schema_name="a")
    Domain.objects.create(tenant=tenant, domain="alias.example", is_primary=False)
    import_recipe(monkeypatch, "customers/sites.py")
    settings.PHIL_SITEMAP_SITES = "customers.sites.base_urls"
    sites = build_sitemaps().sites
    assert sorted(site.base_url for site in sites) == ["https://a.example", "https://b.example"]
    assert built() == EXPECTED


def test_the_manuals_site_context(settings, monkeypatch):
    import_recipe(monkeypatch, "customers/context.py")
    settings.PHIL_SITEMAP_SITE_CONTEXT = "customers.context.site_context"
    middleware, settings.MIDDLEWARE = settings.MIDDLEWARE, []
    build_sitemaps()
    settings.MIDDLEWARE = middleware
    assert built() == EXPECTED


def test_the_audit_and_explain_read_and_fetch_as_each_tenant(monkeypatch):
    def page(request, slug):
        return HttpResponse(get_object_or_404(Article, slug=slug).slug)

    monkeypatch.setattr(urls.urlpatterns[-1], "callback", page)
    with schema_context("a"):
        result = audit_json("--all", "--compare")
        listed, absent = (explain_address(f"https://b.example/s/a{n}/") for n in (11, 1))
        assert connection.schema_name == "a"
    assert [each["code"] for each in result["findings"]] == ["robots-line"]
    assert result["fetched"] == result["compared"] == 8
    assert listed.published and not listed.reasons
    assert [reason.code for reason in absent.reasons] == ["not-found"]
