import os

import pytest
from django.core.management import CommandError

from django_phil_sitemap import build_sitemaps

from ..helpers import command, crawl, numbered, plain, published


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
