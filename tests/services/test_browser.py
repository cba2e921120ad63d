"""The stylesheet and the admin page, in Chromium. Set SCREENSHOTS to a folder to keep pictures."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from ..project import wait_until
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


MANY = """
    from django_phil_sitemap import UrlProvider, build_sitemaps, register

    @register
    class Many(UrlProvider):
        def provide(self, container, section):
            for number in range(2_000):
                container.add(self.url(f"/many/{number}/"), f"many-{number}")

    build_sitemaps()
"""


def test_the_admin_page(project, browser):
    def submit(**values):
        for name, value in values.items():
            field = browser.find_element(By.NAME, name)
            field.clear()
            field.send_keys(value)
        follow(field.find_element(By.XPATH, "ancestor::form//*[@type='submit']"))

    def follow(element):
        before = browser.current_url
        element.click()
        wait_until(lambda: browser.current_url != before)

    def style(selector, name):
        return browser.find_element(By.CSS_SELECTOR, selector).value_of_css_property(name)

    base = start_example(project)
    project.env["DJANGO_SUPERUSER_PASSWORD"] = "a-dummy-password"
    project.manage("createsuperuser", "--noinput", "--username=admin", "--email=a@example.com")
    project.manage("build_sitemaps")
    browser.set_window_size(1200, 1060)
    browser.get(f"{base}/admin/")
    submit(username="admin", password="a-dummy-password")
    admins_own = style("caption", "background-color")
    follow(browser.find_element(By.LINK_TEXT, "Sitemap status"))
    submit(address="/log/13/")
    assert "Log leaves out almanac.Entry 13" in browser.find_element(By.ID, "explanation").text
    assert style("#sections caption", "background-color") == admins_own != "rgba(0, 0, 0, 0)"
    if folder := os.environ.get("SCREENSHOTS"):
        Path(folder, "admin.png").write_bytes(browser.get_screenshot_as_png())

    markup = '/"><script>document.title = "ran"</script>' + "x" * 300
    submit(address=markup)
    assert markup in browser.find_element(By.ID, "explanation").text and browser.title != "ran"
    project.python(MANY)
    wait_until(lambda: browser.refresh() or "Sections: 2,005" in browser.page_source)
    assert len(browser.find_elements(By.CSS_SELECTOR, "#sections tbody tr")) == 2_000
    overflow = "const e = document.querySelector('#content'); return e.scrollWidth - e.clientWidth"
    assert browser.execute_script(overflow) == 0
    follow(browser.find_element(By.CSS_SELECTOR, ".paginator a"))
    follow(browser.find_element(By.LINK_TEXT, "sky-winter"))
    assert browser.current_url == f"{base}/sitemap-sky-winter.xml"
