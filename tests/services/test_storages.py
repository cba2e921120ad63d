"""One contract for django-storages' real back ends. Needs with-servers.sh s3,azure,gcs."""

import base64
import gc
import multiprocessing
import os
import socket
import socketserver
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.core.files.storage import storages

from django_phil_sitemap import BuildError, ModelProvider, build_sitemaps, register
from django_phil_sitemap.memo import forget_everything
from django_phil_sitemap.storage.store import Damaged, StorageFault

from ..conftest import s3_storage
from ..helpers import (
    articles,
    command,
    crawl,
    get,
    numbered,
    pages,
    plain,
    published,
    slugs,
    store,
    stored_path,
)
from ..project import free_port
from ..testapp.models import Article
from . import file_servers
from .file_servers import PASSWORD, USER

pytestmark = pytest.mark.filterwarnings(
    # The back ends leave sockets to the garbage collector, and use deprecated calls.
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::DeprecationWarning",
)


def s3(port):
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 1})
    return s3_storage(endpoint_url=f"http://127.0.0.1:{port}", client_config=config)["OPTIONS"]


def azure(port):
    from azure.storage.blob import BlobServiceClient

    # Azurite takes its accounts from AZURITE_ACCOUNTS, which with-servers.sh sets.
    key = base64.b64encode(b"dummy").decode()
    url = f"http://127.0.0.1:{port}/tests"
    text = f"DefaultEndpointsProtocol=http;AccountName=tests;AccountKey={key};BlobEndpoint={url};"
    container = uuid.uuid4().hex
    BlobServiceClient.from_connection_string(text).create_container(container)
    return {"connection_string": text, "azure_container": container, "location": "in/here"}


def gcs(port):
    from google.auth.credentials import AnonymousCredentials

    os.environ["STORAGE_EMULATOR_HOST"] = f"http://127.0.0.1:{port}"
    names = {"project_id": "tests", "bucket_name": "sitemaps", "location": uuid.uuid4().hex}
    return {"credentials": AnonymousCredentials(), **names}


def sftp(port):
    login = {"username": USER, "password": PASSWORD, "allow_agent": False, "look_for_keys": False}
    place = {"host": "127.0.0.1", "root_path": "/not/made/yet", "known_host_file": "/nonexistent"}
    return {**place, "params": {"port": port, **login}}


def ftp(port):
    return {"location": f"ftp://{USER}:{PASSWORD}@127.0.0.1:{port}/"}


BACK_ENDS = {
    s3: "s3.S3Storage",
    azure: "azure_storage.AzureStorage",
    gcs: "gcloud.GoogleCloudStorage",
    sftp: "sftpstorage.SFTPStorage",
    ftp: "ftp.FTPStorage",
}


class Line(socketserver.ThreadingTCPServer):
    """Relays a port, so that a test can cut the line to a server and mend it."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port, self.is_cut, self.ends = target, self.server_address[1], False, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, near, _):
        if not self.is_cut:
            with socket.create_connection(("127.0.0.1", self.target)) as far:
                self.ends += [near, far]
                threading.Thread(target=self.relay, args=[far, near], daemon=True).start()
                self.relay(near, far)

    def relay(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_cut = True
        for end in self.ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module", autouse=True)
def collect_garbage_while_its_warnings_are_ignored():
    yield
    gc.collect()
    gc.collect()  # A storage's copies go only after the storage has.


@pytest.fixture(params=BACK_ENDS, ids=lambda options: options.__name__)
def line(request, settings, project, monkeypatch):
    """Makes an empty back end the sitemaps' storage."""
    options, name = request.param, request.param.__name__
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", "")
    if options in (sftp, ftp):
        port = free_port()
        (folder := project.folder / "served").mkdir()
        project.start(file_servers.__file__, name, str(folder), str(port), port=port)
    else:
        port = int(os.environ[f"TEST_{name.upper()}_PORT"])
    with Line(port) as line:
        entry = {
            "BACKEND": f"storages.backends.{BACK_ENDS[options]}",
            "OPTIONS": options(line.port),
        }
        settings.STORAGES = {**settings.STORAGES, "sitemaps": entry}
        yield line
        line.cut()
        line.shutdown()


@pytest.fixture
def no_retries(monkeypatch):
    """Azure's and Google's clients would try again for a minute or two."""
    from azure.storage.blob import ExponentialRetry
    from google.cloud.storage.retry import DEFAULT_RETRY

    monkeypatch.setattr(ExponentialRetry, "increment", lambda *args, **kwargs: False)
    monkeypatch.setattr(DEFAULT_RETRY, "_predicate", lambda error: False)


def test_the_life_of_a_build(line, monkeypatch):
    plain("news", locations := numbered(5), per_file=2)
    live = crawl()
    assert "no published build" in command("--unpublish")
    build_sitemaps()
    locations[-1] = "/new"
    forget_everything()
    assert published().exists and crawl() == live

    store().write("files/theirs.txt", b"theirs")
    store().write("files/deeper/theirs.txt", b"theirs")
    assert build_sitemaps(sections=["news"]).changed == 1
    assert pages() == locations and len(store().list("files")) == 4
    assert build_sitemaps().changed == 0
    named = {blob.stored for _, blob in published().blobs()}
    assert set(store().list("files")) == {*named, "theirs.txt"}
    assert len(store().list("manifests")) == 1 and pages() == locations
    command("--unpublish")
    assert store().list("files") == ["theirs.txt"] and pages() == locations


def test_a_missing_file_costs_that_file_until_the_next_build(line):
    plain("news", locations := numbered(4), per_file=2)
    build_sitemaps()
    name = stored_path("news_0")
    store().delete(name)
    store().delete(name)
    with pytest.raises(Damaged, match="it is missing"):
        store().read(name)
    get("/sitemap-news_0.xml", 503)
    assert published().exists
    get("/sitemap-news_1.xml")
    build_sitemaps()
    assert pages() == locations


def test_an_outage_never_looks_like_no_build_and_passes(line, no_retries, caplog):
    plain("news", locations := ["/built"])
    build_sitemaps()
    locations[:] = ["/live"]
    name = stored_path("news")
    line.cut()
    forget_everything()
    for call, argument in [(store().list, "manifests"), (store().read, name)] * 2:
        with pytest.raises(StorageFault) as caught:
            call(argument)
        assert not isinstance(caught.value, Damaged)
    get("/sitemap.xml", 503)
    with pytest.raises(BuildError, match="Could not list") as caught:
        build_sitemaps()
    assert PASSWORD not in f"{caught.value} {caplog.text}"
    line.is_cut = False
    forget_everything()
    assert pages() == ["/built"]


def test_threads_share_it(line):
    def use(number):
        data = os.urandom(100_000)
        store().write(f"files/{number}", data)
        with pytest.raises(Damaged):
            store().read("files/never")
        return store().read(f"files/{number}") == data and str(number) in store().list("files")

    storages["sitemaps"]  # Django would otherwise make one for each thread that comes first.
    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(use, range(18)))


class Articles(ModelProvider):
    queryset = Article.objects.all()
    per_file = 1


@pytest.mark.django_db(transaction=True)
def test_processes_share_it(line, monkeypatch):
    # A fork server keeps the environment that it began with, which may not name the emulator.
    spawn = multiprocessing.get_context("spawn")
    monkeypatch.setattr(multiprocessing, "get_context", lambda *args: spawn)
    articles(4)
    register(Articles)
    assert "in this process" not in command("--parallel", "4")
    assert published().exists and pages() == slugs(1, 2, 3, 4)


@pytest.mark.parametrize("line", [sftp], indirect=True)
def test_a_missing_key_file_is_not_a_missing_build(line, settings):
    settings.STORAGES["sitemaps"]["OPTIONS"]["params"]["key_filename"] = "/nonexistent/key"
    with pytest.raises(StorageFault, match="/nonexistent/key"):
        store().list("manifests")
