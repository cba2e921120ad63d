"""The stylesheet, in Chromium. Set SCREENSHOTS to a folder to keep a picture of each view."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver

from ..test_example import start_example

FLAGS = [
    "--headless",
    "--window-size=1000,620",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
]


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_index_and_parts_are_tables_in_light_and_dark(project, browser):
    base = start_example(project)

    def look(path, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get(f"{base}/{path}")
        if folder := os.environ.get("SCREENSHOTS"):
            Path(folder, f"{path}-{scheme}.png").write_bytes(browser.get_screenshot_as_png())

    def each(selector, expression):
        script = f"return [...document.querySelectorAll('{selector}')].map(e => {expression})"
        return browser.execute_script(script)

    backgrounds = set()
    for path in ("sitemap.xml", "sitemap-sky-winter.xml"):
        for scheme in ("light", "dark"):
            look(path, scheme)
            backgrounds.update(each(":root", "getComputedStyle(e).backgroundColor"))
            assert len(set(each("lastmod", "e.getBoundingClientRect().left")[:4])) == 1
            tops = each("url, sitemap", "e.getBoundingClientRect().top")
            assert len(tops) > 3 and tops == sorted(set(tops))
    assert len(backgrounds) == 2
    assert (
        each("link", "getComputedStyle(e, ':after').content")[1]
        == f'"{base}/fr/constellations/orion/"'
    )
    assert each("image", "e.getBoundingClientRect().height")[0] > 10
    look("sitemap-news.xml", "light")
    assert each("title, name", "getComputedStyle(e).display != 'none' && e.checkVisibility()")[
        :2
    ] == [False, True]
