"""Peak memory does not grow with the number of pages."""

import sys

import pytest

from ..project import PEAK

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
PLAIN = """
    import os
    from django_phil_sitemap import UrlProvider, register

    @register
    class Pages(UrlProvider):
        def provide(self, container, section):
            for number in range(int(os.environ["PAGES"])):
                container.add(self.url(f"/page/{number}/"), "even" if number % 2 else "odd")
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["plain", "model"])
def test_ten_times_the_pages_take_the_same_memory(project, kind):
    peaks = []
    for count in (150_000, 1_500_000):
        project.env["PAGES"] = str(count)
        project.write("sitemaps.py", PLAIN) if kind == "plain" else project.fill(count)
        build = f"import django_phil_sitemap as s; assert s.build_sitemaps().pages == {count}"
        peaks.append(float(project.python(f"{build}; {PEAK}").stdout))
    assert peaks[1] <= peaks[0] * 1.15
    assert peaks[1] < 100


@pytest.mark.slow
def test_an_index_holds_none_of_the_files_that_it_measures(project):
    project.fill(60_000)
    project.configure(ALLOWED_HOSTS=["*"])
    images = "Articles.get_images = lambda self, obj: [f'/{n}.jpg' for n in range(10)]"
    fetch = "from django.test import Client; assert '_2.xml' in Client().get('/sitemap.xml').text"
    before = float(project.python(f"{fetch}; {PEAK}").stdout)
    project.write("sitemaps.py", images, "a")
    assert float(project.python(f"{fetch}; {PEAK}").stdout) < before + 20
