"""The admin page, in the example project, since the suite's own has no admin."""

import gettext
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lxml import html

import django_phil_sitemap

from ..project import Project
from ..test_example import fill_example

PAGE = "/admin/django_phil_sitemap/sitemapstatus/"
SITE = "http://localhost:8000"
MARKUP = "<img src=x onerror=alert(1)>"
VISITS = f"""
import json, logging, sys
from django.conf import settings
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.db import connection
from django.test import Client, override_settings
from django.utils import timezone
loaded = [name for name in sys.modules if name.startswith("django_phil_sitemap.")]
from django_phil_sitemap import ModelProvider, UrlProvider, build_sitemaps, register, unregister
from django_phil_sitemap.notify import outbox
from almanac.models import Entry

logging.disable()
seen = {{"loaded": loaded}}
def client(**flags):
    made = Client(headers={{"host": "localhost"}})
    if flags:
        made.force_login(User.objects.create(username=str(flags), is_staff=True, **flags))
    return made
root, staff = client(is_superuser=True), client(is_superuser=False)
User.objects.get(is_superuser=False).user_permissions.set(Permission.objects.all())
def visit(name, who=root, path={PAGE!r}, method="get", **query):
    response = getattr(who, method)(path, query)
    seen[name] = response.status_code, response.text

call_command("makemigrations", "django_phil_sitemap", check=True, verbosity=0)
seen["stored"] = [
    *connection.introspection.table_names(), *Permission.objects.values_list("codename", flat=True)
]
visit("index", path="/admin/"); visit("staff index", staff, "/admin/")
visit("anonymous", client()); visit("staff", staff); visit("post", method="post")
visit("add", path={PAGE!r} + "add/")
visit("live"); visit("live, checked", check="")

@register
class Odd(ModelProvider):
    section, queryset = "odd", Entry.objects.all()
    def get_location(self, obj):
        return {"mailto:" + MARKUP!r} if obj.pk == 7 else f"/odd/{{obj.pk}}/"
settings.PHIL_SITEMAP_INDEXNOW_KEY = "a-key-0123456789"
build_sitemaps()
visit("built", address="localhost:8000/log/7/")
visit("listed", address="/fr/constellations/orion/"); visit("draft", address="/log/13/")
visit("file", file="sky-winter"); visit("live file", file="news"); visit("no file", file="../x")
visit("paged file", file="odd", p=2); visit("filtered", q=" SKY")
root.defaults["HTTP_ACCEPT_LANGUAGE"] = "fr"
visit("french", address="/log/13/")
del root.defaults["HTTP_ACCEPT_LANGUAGE"]
visit("markup", address={'"><b>/' + MARKUP!r}); visit("bad address", address={"mailto:" + MARKUP!r})
connection.settings_dict["ATOMIC_REQUESTS"] = True
visit("fresh", check="")
Entry.objects.filter(pk__range=(21, 40)).delete()
Entry.objects.filter(pk=1).update(observed_at="2020-01-01T00:00Z")
Entry.objects.filter(pk=13).update(published=True)
@register
class Gallery(ModelProvider):
    section, queryset, live = "gallery", Entry.objects.filter(pk__lte=3), True
    def get_location(self, obj):
        return "mailto:nobody" if obj.pk == 1 else f"/gallery/{{obj.pk}}/"
    def get_images(self, obj):
        return ["ftp://example.com/a.png"]
visit("stale", check="")
build_sitemaps()
visit("gallery", check="")
Gallery.get_queryset = lambda self: 1 / 0
visit("failing", check="")
del Gallery.get_queryset
Gallery.get_location = lambda self, obj: obj.typo
visit("broken hook", check="")
unregister(Gallery)
with override_settings(PHIL_SITEMAP_EXCLUDE_PATHS=["/log/", "/odd/"]):
    visit("refused", check="")
build_sitemaps()
next(settings.BASE_DIR.glob(".sitemaps/*/files/odd*")).unlink()
told = outbox.IndexNowStatus(timezone.now(), 10_000, "failed", {MARKUP!r}, 2_500)
outbox.Outbox.status = lambda self: told
visit("checked", check=""); visit("damaged file", file="odd")

sites = ["http://localhost:8000", "https://B.example/"]
with override_settings(PHIL_SITEMAP_BASE_URL=None, PHIL_SITEMAP_SITES=sites):
    visit("other site", site="https://b.example", address="/log/7/"); visit("no site", site="https://c.example")

from types import SimpleNamespace
def tenants(get_response):
    def middleware(request):
        request.tenant = SimpleNamespace(schema_name=request.get_host())
        connection.schema_name = request.get_host()
        return get_response(request)
    return middleware
by_host = dict(ALLOWED_HOSTS=["*"], MIDDLEWARE=["__main__.tenants", *settings.MIDDLEWARE])
with override_settings(PHIL_SITEMAP_BASE_URL=None, PHIL_SITEMAP_SITES=sites, **by_host):
    b = Client(headers={{"host": "b.example"}}); b.cookies = root.cookies
    visit("tenant", b); visit("tenant's other site", b, site=sites[0])
    visit("tenant's other address", b, address=sites[0] + "/log/7/")
    with override_settings(PUBLIC_SCHEMA_NAME="b.example"):
        visit("public tenant", b)
with override_settings(TENANT_MODEL="a.B", **by_host):
    b = Client(headers={{"host": "b.example"}}); b.cookies = root.cookies
    visit("tenant without a sitemap", b)

broken = {{"BACKEND": "django.core.files.storage.FileSystemStorage", "OPTIONS": {{"location": "/dev/null"}}}}
with override_settings(STORAGES={{**settings.STORAGES, "sitemaps": broken}}):
    visit("down", address="/log/7/")

from django.contrib.admin import AdminSite
from django.urls import include, path
from django_phil_sitemap.admin import SitemapStatus, SitemapStatusAdmin
(own := AdminSite("own")).register(SitemapStatus, SitemapStatusAdmin)
class Urls:
    urlpatterns = [path("admin/", own.urls), path("", include("django_phil_sitemap.urls"))]
guard = "django.contrib.auth.middleware.LoginRequiredMiddleware"
with override_settings(ROOT_URLCONF=Urls, MIDDLEWARE=[*settings.MIDDLEWARE, guard]):
    visit("own site")
    seen["login"] = client().get({PAGE!r})["Location"]
print(json.dumps(seen))
"""  # noqa: E501


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("admin") / "project")
    fill_example(project, 8000)
    return json.loads(project.python(VISITS).stdout)


def text(visit, element="content-main"):
    status, page = visit
    assert status == 200
    return " ".join(html.fromstring(page).get_element_by_id(element).text_content().split())


def test_it_is_on_the_index_for_superusers_only_and_changes_nothing(seen):
    assert PAGE in seen["index"][1] and "Sitemap status" in text(seen["index"])
    assert "sitemap" not in text(seen["staff index"]).lower()
    statuses = {name: seen[name][0] for name in ("anonymous", "staff", "post", "add")}
    assert statuses == {"anonymous": 302, "staff": 403, "post": 405, "add": 404}
    assert "auth_user" in seen["stored"] and "sitemap" not in str(seen["stored"])
    assert sorted(seen["loaded"]) == ["django_phil_sitemap.admin", "django_phil_sitemap.apps"]


def test_a_live_site(seen):
    assert "Live: it has no build" in text(seen["live"]) and "No key is set" in text(seen["live"])
    assert "log_0 log_1 log_2" in text(seen["live"], "sections")


def links(visit, element):
    found = html.fromstring(visit[1]).get_element_by_id(element).iter("a")
    return {each.text_content(): each.get("href") for each in found}


def test_a_built_site(seen):
    page = seen["built"]
    assert "Built 0 minutes ago." in text(page) and "Nothing has been sent" in text(page)
    assert "log Built 0 minutes ago 119 3 log_0 log_1 log_2" in text(page, "sections")
    assert text(page, "sections").endswith(" 1 news 6 sections ≥ 251 8")
    assert "Skipped rows: 1" in text(page) and "Odd, row 7" in text(page, "skipped")
    told = f"Failed 0 minutes ago. Pages accepted: 10,000. {MARKUP} Still to send: 2,500."
    assert told in text(seen["checked"])


def test_a_damaged_file_is_named_by_its_address_with_the_remedy(seen):
    for name in ("checked", "damaged file"):
        assert f"{SITE}/sitemap-odd.xml is damaged" in text(seen[name])
        assert "Run build_sitemaps" in text(seen[name])
    assert "matches today" not in text(seen["checked"])


def test_the_check_counts_the_pages_that_a_build_would_change(seen):
    assert "The published sitemap matches today" in text(seen["fresh"], "check")
    stale = text(seen["stale"], "check")
    assert "The published sitemap is out of date." in stale
    assert f"Pages to add 1 {SITE}/log/13/ Pages to remove 40 {SITE}/" in stale
    assert f"and 35 more Pages to change 1 {SITE}/log/1/" in stale
    assert "address=http" in links(seen["stale"], "check")[f"{SITE}/log/13/"]
    failing = text(seen["failing"])
    assert "could not finish" in failing and "ZeroDivisionError" in failing
    assert "Pages to add" not in failing


def test_the_check_does_not_say_to_wait_for_a_build_that_would_not_help(seen):
    assert "could not finish" in text(seen["broken hook"], "check")
    refused = text(seen["refused"], "check")
    assert "the next build will be refused" in refused and "Pages to remove" in refused
    assert "--force" in text(seen["refused"])


def test_the_check_counts_live_sections_too(seen):
    assert "log Live 119 3" in text(seen["live, checked"], "sections")
    assert "always matches" in text(seen["live, checked"], "check")
    page = seen["gallery"]
    assert "gallery Live Skipped rows: 1 Values left out: 2 2 1" in text(page, "sections")
    assert "Gallery, row 1" in text(page, "skipped") and "a.png" in text(page, "dropped")


def test_the_filter_narrows_the_sections_and_their_total(seen):
    assert list(links(seen["filtered"], "sections")) == ["sky-summer", "sky-winter"]
    assert text(seen["filtered"], "sections").endswith("2 sections 10 2")


def test_an_explanation_has_a_sentence_the_row_and_fields(seen):
    listed = text(seen["listed"], "explanation")
    assert listed.startswith("This address is in the sitemap. Nothing is needed.")
    assert f"Published Listed in {SITE}/sitemap-sky-winter.xml Last changed: 2" in listed
    to_file = links(seen["listed"], "explanation")[f"{SITE}/sitemap-sky-winter.xml"]
    assert to_file == links(seen["built"], "sections")["sky-winter"]
    assert listed.count("Priority: 0.8") == 1 and "<url>" not in listed
    draft = text(seen["draft"], "explanation")
    assert draft.startswith("This address is not in the sitemap: “Night 13: Lyra” (entry) is not")
    assert links(seen["draft"], "explanation") == {
        "“Night 13: Lyra” (entry)": "/admin/almanac/entry/13/change/"
    }


def test_a_file_is_a_paged_table_of_links(seen):
    assert links(seen["built"], "sections")["log_2"].endswith("&file=log_2")
    found = links(seen["file"], "entries")
    assert all(label == href for label, href in found.items())
    assert {f"{SITE}/fr/constellations/orion/", f"{SITE}/charts/orion.svg"} < found.keys()
    assert "News: Night 120" in text(seen["live file"])
    assert "101 to 119 of 119" in text(seen["paged file"])
    assert len(links(seen["paged file"], "entries")) == 19
    assert "no such file" in text(seen["no file"])


def test_no_link_opens_a_cached_copy_of_a_file(seen):
    hrefs = [*links(seen["built"], "summary").values(), *links(seen["file"], "content").values()]
    to_xml = [href for href in hrefs if ".xml" in href]
    assert len(to_xml) == 2 and all(re.search(r"\.xml\?at=\d{10}$", href) for href in to_xml)


def test_in_french(seen):
    page = text(seen["french"])
    assert "Génération il y a 0 minute." in page and "Built" not in page
    assert "Cette adresse ne figure pas dans le sitemap : « Night 13: Lyra » (entry) ne" in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("xgettext"), reason="needs GNU gettext")
def test_the_french_catalogue_is_complete_and_compiled(project):
    source = Path(django_phil_sitemap.__file__).parent
    copy = shutil.copytree(source, project.folder / "copy", ignore=lambda *_: ["__pycache__"])
    options = {"env": {"PATH": os.environ["PATH"]}, "check": True, "capture_output": True}
    subprocess.run([sys.executable, "-m", "django", "makemessages", "-lfr"], cwd=copy, **options)
    folder = copy / "locale/fr/LC_MESSAGES"
    compiler = ["msgfmt", "--check-format", "--statistics", "django.po"]
    said = subprocess.run(compiler, cwd=folder, text=True, **options).stderr
    assert re.fullmatch(r"\d+ translated messages\.\n", said)
    assert translations(folder / "messages.mo") == translations(folder / "django.mo")


def translations(path):
    with path.open("rb") as file:
        return {**gettext.GNUTranslations(file)._catalog, "": "the header"}


@pytest.mark.parametrize("name", ["built", "checked", "markup", "bad address"])
def test_text_stays_text(seen, name):
    assert MARKUP in text(seen[name])
    assert not html.fromstring(seen[name][1]).xpath("//*[@onerror] | //b")


def test_several_sites(seen):
    assert "https://b.example/sitemap-log_0.xml" in text(seen["other site"], "explanation")
    assert seen["no site"][0] == 404


def test_a_tenants_superuser_sees_no_other_tenant(seen):
    assert "b.example/sitemap.xml" in text(seen["tenant"]) and "localhost" not in seen["tenant"][1]
    assert seen["tenant's other site"][0] == 404
    explanation = text(seen["tenant's other address"], "explanation")
    assert "only addresses under https://b.example/" in explanation and "Listed" not in explanation
    assert text(seen["tenant without a sitemap"]) == "This tenant has no sitemap."
    choices = html.fromstring(seen["public tenant"][1]).xpath("//option/text()")
    assert choices == ["https://b.example", "http://localhost:8000"]


def test_with_the_storage_down(seen):
    page = text(seen["down"])
    assert "Could not list" in page and "State Unknown." in page
    assert "so it is not known whether" in page and "Not listed in what could be read" in page


def test_on_an_admin_site_of_the_projects_own(seen):
    assert "log_0" in text(seen["own site"], "sections")
    assert seen["login"].startswith("/admin/login/")
