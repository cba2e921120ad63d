"""The stylesheet and the admin page, in Chromium. Set SCREENSHOTS to a folder to keep pictures."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from ..project import wait_until
from ..test_example import start_example

PHONE = 390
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
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def keep_picture(browser, name):
    if folder := os.environ.get("SCREENSHOTS"):
        Path(folder, f"{name}.png").write_bytes(browser.get_screenshot_as_png())


def test_the_index_and_parts_are_tables_in_light_and_dark(project, browser):
    base = start_example(project)

    def look(path, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get(f"{base}/{path}")
        keep_picture(browser, f"{path}-{scheme}")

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


def as_phone(browser):
    metrics = {"width": PHONE, "height": 1500, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def test_a_file_can_be_read_on_a_phone(project, browser):
    as_phone(browser)
    browser.get(f"{start_example(project)}/sitemap-sky-winter.xml")
    keep_picture(browser, "file-phone")
    size, overflow = browser.execute_script("""
        const root = document.documentElement, loc = document.querySelector("loc");
        const size = parseFloat(getComputedStyle(loc).fontSize) * visualViewport.scale;
        return [size, root.scrollWidth - root.clientWidth];
    """)
    assert 13 < size < 16 and overflow == 0


MANY = """
    from django_phil_sitemap import UrlProvider, build_sitemaps, register

    @register
    class Many(UrlProvider):
        per_file = 1

        def provide(self, container, section):
            for number in range(120):
                container.add(self.url(f"/many/{number}/"), f"many-{max(number, 14)}")

    build_sitemaps(force=True)
"""
# The links that leave the screen, or that a line break cuts in the middle of a word.
BROKEN_LINKS = """
    const isSplit = (node) => [...node.data.matchAll(/[A-Za-z0-9_]+/g)].some((word) => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1;
    });
    return [...document.querySelectorAll("#content-main a")].filter((link) =>
        link.getBoundingClientRect().right > screen.width
        || [...link.childNodes].some((node) => node.data && isSplit(node))
    ).map((link) => link.textContent);
"""


class Editor:
    """Someone who logs in with what `make serve` prints."""

    def __init__(self, project, browser, settings="observatory.settings"):
        self.browser = browser
        start_example(project, settings)
        project.manage("build_sitemaps")
        printed = dict(line.split() for line in project.manage("make_login").stdout.splitlines())
        browser.get(printed["Admin:"])
        self.submit(username=printed["Username:"], password=printed["Password:"])

    def submit(self, **values):
        for name, value in values.items():
            field = self.browser.find_element(By.NAME, name)
            field.clear()
            field.send_keys(value)
        self._leave(lambda: field.send_keys(Keys.ENTER))

    def follow(self, text):
        self._leave(self.browser.find_element(By.PARTIAL_LINK_TEXT, text).click)

    def text(self, element):
        return self.browser.find_element(By.ID, element).text

    def _leave(self, action):
        before = self.browser.current_url
        action()
        wait_until(lambda: self.browser.current_url != before)


def test_the_admin_page(project, browser):
    browser.set_window_size(1200, 1180)
    editor = Editor(project, browser)
    editor.submit(address="/log/13/")
    assert "“Night 13: Lyra” (entry) is not among" in editor.text("explanation")
    keep_picture(browser, "admin")
    editor.follow("Night 13")
    assert browser.find_element(By.NAME, "title").get_property("value") == "Night 13: Lyra"
    browser.back()

    project.python("from almanac.models import Entry; Entry.objects.filter(pk__lte=20).delete()")
    editor.follow("Check against")
    assert "Pages to remove\n19" in editor.text("check") and "and 14 more" in editor.text("check")
    editor.follow("/log/1/")
    assert "in the sitemap, but the next build will remove it" in editor.text("explanation")

    markup = '/"><script>document.title = "ran"</script>' + "x" * 300
    editor.submit(address=markup)
    assert browser.find_element(By.ID, "address").get_property("value") == markup
    assert "x" * 300 in editor.text("explanation") and browser.title != "ran"
    overflow = "const e = document.querySelector('#content'); return e.scrollWidth - e.clientWidth"
    assert browser.execute_script(overflow) == 0

    project.python(MANY)
    wait_until(lambda: browser.refresh() or "111 sections" in editor.text("sections"))
    assert "and 5 more" in editor.text("sections") and "1 to 100 of 111" in editor.text("sections")
    editor.submit(q="winter")
    editor.follow("sky-winter")
    editor.follow("/fr/constellations/taurus/")
    assert browser.title == "Taurus"


@pytest.mark.parametrize(("theme", "apps"), [("django", []), ("unfold", ["unfold"])])
def test_the_admin_page_on_a_phone_in_french(project, browser, theme, apps):
    project.write("themed.py", f"from observatory.settings import *\nINSTALLED_APPS[:0] = {apps}")
    browser.execute_cdp_cmd(
        "Emulation.setUserAgentOverride", {"userAgent": "phone", "acceptLanguage": "fr"}
    )
    editor = Editor(project, browser, "themed")
    assert ("unfold" in browser.page_source) == (theme == "unfold")
    editor.submit(address="/fr/constellations/canis-major/")
    assert "Cette adresse figure dans le sitemap." in editor.text("explanation")
    keep_picture(browser, f"{theme}-desktop")
    as_phone(browser)
    browser.refresh()
    keep_picture(browser, f"{theme}-phone")
    assert browser.execute_script(BROKEN_LINKS) == []
    editor.follow("sky-winter")
    keep_picture(browser, f"{theme}-phone-file")
    assert "Priorité" in editor.text("entries") and browser.execute_script(BROKEN_LINKS) == []
