"""Store, on storages that keep only the API's promises. tests/services has the real ones."""

import os
from pathlib import Path

import pytest
from django.core.files.storage import InMemoryStorage

from django_phil_sitemap import build_sitemaps
from django_phil_sitemap.sites.site import Site
from django_phil_sitemap.storage import store as store_module
from django_phil_sitemap.storage.store import Damaged, StorageFault, Store

from ..helpers import BASE, plain


class Opaque(InMemoryStorage):
    """Like Dropbox, it has one exception for what is missing and for what went wrong."""

    failures = ()

    def _call(self, method, *args):
        if self.failures:
            raise self.failures.pop()
        try:
            return method(*args)
        except FileNotFoundError:
            raise RuntimeError("no") from None

    def listdir(self, path):
        return self._call(super().listdir, path)

    def open(self, name):
        return self._call(super().open, name)

    def delete(self, name):
        self._call(super().open, name)
        super().delete(name)


@pytest.fixture
def store():
    return Store(Site.parse(BASE), Opaque())


def test_what_is_missing(store):
    assert store.list("files") == []
    store.write("files/a", b"a")
    assert (store.list("files"), store.list("manifests")) == (["a"], [])
    store.delete("files/b")
    with pytest.raises(Damaged, match="files/b: it is missing"):
        store.read("files/b")


@pytest.mark.parametrize("failures", range(1, 6))
@pytest.mark.parametrize(
    ("method", "name", "result"), [("list", "files", ["a"]), ("read", "files/a", b"a")]
)
def test_an_outage_of_any_length_is_not_taken_for_absence(store, method, name, result, failures):
    store.write("files/a", b"a")
    store.storage.failures = [RuntimeError("no") for _ in range(failures)]
    # One that ends while its folders are being listed is survived.
    if failures <= name.count("/") + 2:
        assert getattr(store, method)(name) == result
    else:
        with pytest.raises(StorageFault, match="RuntimeError: no"):
            getattr(store, method)(name)


def test_a_timeout_is_waited_for_once(store):
    wrapped = RuntimeError("no")
    wrapped.__context__ = TimeoutError()
    store.storage.failures = [wrapped] * 3
    with pytest.raises(StorageFault):
        store.list("files")
    assert len(store.storage.failures) == 2


@pytest.mark.parametrize(("project_mode", "folder_mode"), [(0o750, 0o755), (0o2770, 0o2775)])
def test_the_default_folder_is_readable_whatever_the_umask(
    settings, tmp_path, monkeypatch, project_mode, folder_mode
):
    monkeypatch.setattr("django_phil_sitemap.storage.store.under_test", lambda: False)
    settings.STORAGES, settings.BASE_DIR, settings.FILE_UPLOAD_PERMISSIONS = {}, tmp_path, None
    tmp_path.chmod(project_mode)
    plain("pages", ["/"])
    umask = os.umask(0o027)
    try:
        build_sitemaps()
    finally:
        os.umask(umask)
    modes = {(path.is_dir(), path.stat().st_mode & 0o7777) for path in tmp_path.rglob("*")}
    assert modes == {(True, folder_mode), (False, 0o644)}


@pytest.fixture
def local(settings, tmp_path):
    """A folder, even when the suite runs on S3."""
    backend = "django.core.files.storage.FileSystemStorage"
    settings.STORAGES = {"sitemaps": {"BACKEND": backend, "OPTIONS": {"location": tmp_path / "s"}}}


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_a_build_as_root_leaves_the_folders_to_the_projects_user(local, tmp_path):
    os.chown(tmp_path, 12345, 54321)
    plain("pages", ["/"])
    build_sitemaps()
    folders = [path.stat() for path in tmp_path.rglob("*") if path.is_dir()]
    assert {(each.st_uid, each.st_gid) for each in folders} == {(12345, 54321)}


def test_new_files_reach_the_disk_together_and_before_their_manifest(local, monkeypatch):
    events = []
    monkeypatch.setattr(store_module, "_sync", lambda path: events.append(Path(path).parent.name))
    plain("pages", ["/a", "/b", "/c"], per_file=1)
    build_sitemaps(progress=lambda *_: events.append("rendered"))
    assert events == ["manifests", "rendered", "files", "files", "files", "manifests"]
