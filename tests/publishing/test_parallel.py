import multiprocessing
import os
import pickle

import pytest

from django_phil_sitemap import BuildError, ModelProvider, UrlProvider, build_sitemaps, register

from ..helpers import articles, crawl, plain, published, store
from ..testapp.models import Article

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning"),
]


class Articles(ModelProvider):
    queryset = Article.objects.all()
    lastmod_field = "updated"
    section_field = "kind"
    languages = ["en", "fr"]
    url_name = "translated"
    url_fields = ("pk",)


class Process(UrlProvider):
    section = "process"

    def provide(self, container, section):
        container.add(self.url(f"/{os.getpid()}"))


class Dies(UrlProvider):
    def provide(self, container, section):
        assert multiprocessing.parent_process()
        os._exit(1)


class Raises(UrlProvider):
    def provide(self, container, section):
        raise KeyError(lambda: "cannot be pickled")


@pytest.fixture(
    params=sorted({"fork", "forkserver", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def start_method(request, settings):
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(request.param, force=True)
    settings.PHIL_SITEMAP_PER_FILE = 20
    settings.CANNOT_BE_PICKLED = lambda: pickle
    articles(50)
    articles(5, first=100, kind="b")
    register(Articles)
    yield
    multiprocessing.set_start_method(before, force=True)


@pytest.mark.slow
def test_workers_give_the_same_bytes_as_one_process(start_method):
    register(Process)
    alone = crawl()
    assert build_sitemaps(parallel=2, dry_run=True).pages == 111
    assert store().list("files") == []
    build_sitemaps(parallel=2)
    together = crawl()
    assert together.pop("process") != alone.pop("process")
    assert together == alone
    assert Article.objects.count() == 55


@pytest.mark.parametrize(
    ("provider", "message"), [(Dies, "worker process died"), (Raises, "Raises failed. KeyError")]
)
@pytest.mark.slow
def test_a_failing_worker_fails_the_build(start_method, provider, message):
    register(provider)
    with pytest.raises(BuildError, match=message):
        build_sitemaps(parallel=2)
    assert not published().exists and store().list("files") == []


@pytest.mark.slow
def test_providers_that_workers_cannot_find_are_built_in_this_process(start_method):
    plain("local", ["/here/"])
    alone = crawl()
    (site,) = build_sitemaps(parallel=2).sites
    assert crawl() == alone
    is_forked = multiprocessing.get_start_method() == "fork"
    assert any("do not find the same providers" in note for note in site.notes) != is_forked


def test_an_in_memory_database_is_built_in_this_process(project):
    project.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    )
    project.configure(PHIL_SITEMAP_PER_FILE=1)
    code = """
        from django.core.management import call_command
        from tests.testapp.models import Article
        call_command("migrate", run_syncdb=True, verbosity=0)
        Article.objects.bulk_create([Article(slug="a"), Article(slug="b")])
        call_command("build_sitemaps", parallel=2)
    """
    assert "since workers could not see an in-memory SQLite" in project.python(code).stdout


def test_the_number_of_processes():
    register(Process)
    assert build_sitemaps(parallel="Auto").pages == 1
    for wrong in (0, "-1", "many"):
        with pytest.raises(BuildError, match="--parallel takes"):
            build_sitemaps(parallel=wrong)


@pytest.mark.slow
@pytest.mark.skipif("forkserver" not in multiprocessing.get_all_start_methods(), reason="POSIX")
def test_a_storage_option_that_cannot_be_pickled(project):
    project.fill(5)
    storage = """
        from django.core.files.storage import FileSystemStorage

        class Signed(FileSystemStorage):
            def __init__(self, signer):
                super().__init__(BASE_DIR / "out")

        STORAGES = {"sitemaps": {"BACKEND": "settings.Signed", "OPTIONS": {"signer": lambda: 0}}}
        PHIL_SITEMAP_PER_FILE = 2
    """
    project.write("settings.py", storage, "a")
    code = """
        import multiprocessing
        from django_phil_sitemap import build_sitemaps
        multiprocessing.set_start_method("forkserver")
        print(build_sitemaps(parallel=2).files)
    """
    assert project.python(code).stdout == "3\n"
