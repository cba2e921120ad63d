import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError

from django_phil_sitemap import build_sitemaps
from django_phil_sitemap.storage import export as exporting
from django_phil_sitemap.storage.export import export, export_warning

from ..helpers import command, crawl, numbered, paths, plain, published, store


def exported(folder):
    """The pages that a crawler finds in an export."""
    parts = paths((folder / "sitemap.xml").read_bytes())
    return [page for part in parts for page in paths((folder / part[1:]).read_bytes())]


def test_export_mirrors_the_views_and_touches_only_its_own_files(tmp_path, monkeypatch):
    out = tmp_path / "out"
    plain("news", locations := numbered(3), per_file=2)
    plain("pages", ["/"])
    assert f"Exported to {out}" in command("--export", f"{out}/")
    served = crawl()
    assert (out / "sitemap.xml").read_bytes() == served.pop("index")
    assert all((out / f"sitemap-{name}.xml").read_bytes() == xml for name, xml in served.items())

    (out / "sitemap-foreign.xml").write_text("theirs")
    del locations[1:]
    replaced = []
    replace = type(out).replace
    monkeypatch.setattr(type(out), "replace", lambda a, b: replaced.append(b.name) or replace(a, b))
    build_sitemaps(sections=["news"], export=out)
    assert [name for name in replaced if name[0] != "."] == ["sitemap-news.xml", "sitemap.xml"]
    assert sorted(name for name in os.listdir(out) if name[0] != ".") == [
        "sitemap-foreign.xml", "sitemap-news.xml", "sitemap-pages.xml",
        "sitemap.css", "sitemap.xml",
    ]  # fmt: skip


def test_a_failed_export_says_that_the_build_is_published(tmp_path):
    (tmp_path / "file").touch()
    plain("pages", ["/"])
    with pytest.raises(CommandError, match="is published, but the export failed"):
        command("--export", tmp_path / "file")
    assert published().exists


def test_an_export_that_starts_late_writes_the_newer_build(tmp_path):
    plain("pages", locations := ["/old"])
    build_sitemaps()
    older = published()
    locations[:] = ["/new"]
    build_sitemaps(export=tmp_path / "out")
    export(store(), older, tmp_path / "out")
    assert exported(tmp_path / "out") == ["/new"]


def test_a_slow_export_does_not_undo_a_newer_one(tmp_path, monkeypatch):
    plain("pages", locations := ["/old"], per_file=1)
    build_sitemaps()
    halfway, newer_is_done, write = threading.Event(), threading.Event(), exporting._replace

    def slow_once(*args):
        if not halfway.is_set():
            halfway.set()
            newer_is_done.wait(0.3)
        return write(*args)

    monkeypatch.setattr(exporting, "_replace", slow_once)
    with ThreadPoolExecutor(1) as thread:
        older = thread.submit(export, store(), published(), tmp_path / "out")
        halfway.wait(5)
        locations[:] = ["/new", "/newer"]
        build_sitemaps(export=tmp_path / "out")
        newer_is_done.set()
        older.result()
    assert exported(tmp_path / "out") == ["/new", "/newer"]
    assert export_warning(store(), published()) is None


def test_unpublishing_leaves_the_export_whole(tmp_path):
    plain("pages", ["/"])
    build_sitemaps(export=tmp_path / "out")
    built = published()
    command("--unpublish")
    for seen in (built, published()):
        assert export(store(), seen, tmp_path / "out") is None
        assert exported(tmp_path / "out") == ["/"]


def test_the_warning_lasts_as_long_as_the_export_is_behind(tmp_path):
    def warning_after(**options):
        build_sitemaps(**options)
        return export_warning(store(), published())

    out = tmp_path / "out"
    plain("pages", locations := numbered(4))
    assert warning_after() is warning_after(export=out) is warning_after() is None
    locations.pop()
    assert f"The export in {out} is now out of date" in warning_after(sections=["pages"])
    assert warning_after()
    assert warning_after(export=out) is None
    locations.pop()
    assert warning_after()
    shutil.rmtree(out)
    assert export_warning(store(), published())
    assert warning_after() is None


def test_the_web_server_can_read_an_export_whatever_the_umask(tmp_path):
    plain("pages", ["/"])
    umask = os.umask(0o077)
    try:
        build_sitemaps(export=tmp_path / "new" / "out")
    finally:
        os.umask(umask)
    made = [tmp_path / "new", *(tmp_path / "new").rglob("*")]
    assert {(p.is_dir(), p.stat().st_mode & 0o777) for p in made} == {(True, 0o755), (False, 0o644)}


def test_an_index_with_live_sections_is_left_to_the_views_if_there_are_any(tmp_path, settings):
    plain("pages", ["/"])
    build_sitemaps(export=(out := tmp_path / "out"))
    plain("news", numbered(2), live=True, per_file=1)
    plain("empty", [], live=True)
    build_sitemaps(export=out)
    assert [path.name for path in out.glob("*.xml")] == ["sitemap-pages.xml"]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": []})
    build_sitemaps(export=out)
    assert exported(out) == ["/", *numbered(2)]
