"""Crawls real web servers while builds repeat, and tries the manual's nginx snippet."""

import gzip
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from ..helpers import BASE, paths
from ..project import ARTICLES, ROOT, fetch, free_port, is_listening, wait_until

SERVERS = {
    "gunicorn": "-m gunicorn -w 2 --threads 4 -b 127.0.0.1:{} --no-control-socket application:wsgi",
    "uvicorn": "-m uvicorn --workers 2 --lifespan off --no-access-log --port {} application:asgi",
}
APPLICATION = """
    from django.core.asgi import get_asgi_application
    from django.core.wsgi import get_wsgi_application
    wsgi, asgi = get_wsgi_application(), get_asgi_application()
"""
BUILDS = """
import os, sys, time, django
django.setup()
from django.db import connection
from django_phil_sitemap import build_sitemaps
version = 0
while not os.path.exists("stop"):
    version += 1
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE testapp_article SET slug = 'v{version}-' || id")
    build_sitemaps(sections=sys.argv[1:])
    time.sleep(0.1)
"""


def serve(project, server):
    port = free_port()
    project.write("application.py", APPLICATION)
    project.start(*SERVERS[server].format(port).split(), port=port)
    return port


@pytest.mark.parametrize("server", SERVERS)
def test_a_crawl_during_repeated_builds_meets_no_error_and_no_torn_file(project, server):
    project.configure(PHIL_SITEMAP_PER_FILE=500)
    project.fill(2_000)
    project.manage("build_sitemaps")
    first = set(project.folder.glob(".sitemaps/*/files/*"))
    assert len(first) == 4
    url = f"http://127.0.0.1:{serve(project, server)}"
    builders = [project.start("-c", BUILDS), project.start("-c", BUILDS, "articles")]

    def read(path):
        status, body = fetch(url + path, **{"Accept-Encoding": "gzip"})
        assert status == 200, project.log()
        return paths(gzip.decompress(body))

    def crawl(_):
        versions, deadline = set(), time.monotonic() + 120
        while len(versions) < 5 or any(path.exists() for path in first):
            assert time.monotonic() < deadline, project.log()
            files = [read(path) for path in read("/sitemap.xml")]
            assert [len(file) for file in files] == [500] * 4
            versions.add(files[0][0])

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(crawl, range(3)))
    (project.folder / "stop").touch()
    assert [builder.wait() for builder in builders] == [0, 0], project.log()


NEWS = """
    from django_phil_sitemap import UrlProvider

    @register
    class News(UrlProvider):
        section = "news"
        live = True

        def provide(self, container, section):
            container.add(self.url("/today/"))
"""
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    access_log off;
    include /etc/nginx/mime.types;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; add_header X-Own yes; {snippet} }}
}}
"""


@pytest.fixture
def nginx(project):
    """The port of the manual's snippet, in front of an export and of gunicorn."""
    project.fill(3)
    project.write("sitemaps.py", NEWS, "a")
    folder = project.folder
    project.manage("build_sitemaps", "--export", f"{folder}/export")
    django_port, port = serve(project, "gunicorn"), free_port()
    snippet = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)[1]
    snippet = snippet.replace("/srv/sitemaps", f"{folder}/export")
    snippet = snippet.replace(":8000", f":{django_port}")
    project.write("nginx.conf", NGINX.format(folder=folder, port=port, snippet=snippet))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.terminate()


def test_the_manuals_nginx_snippet(project, nginx):
    url = f"http://127.0.0.1:{nginx}/sitemap"
    assert paths(fetch(f"{url}-news.xml")[1]) == ["/today/"]
    assert fetch(f"{url}-articles.txt")[1].startswith(f"{BASE}/s/a1/\n".encode())
    assert fetch(f"{url}-nope.xml")[0] == 404
    assert paths(fetch(f"{url}.xml")[1]) == ["/sitemap-articles.xml", "/sitemap-news.xml"]
    project.stop()
    project.write("sitemaps.py", ARTICLES)
    project.manage("build_sitemaps", "--export", f"{project.folder}/export")
    assert paths(fetch(f"{url}.xml")[1]) == ["/sitemap-articles.xml"]
    assert len(paths(fetch(f"{url}-articles.xml")[1])) == 3
    wanted = {"Content-Encoding": "gzip", "Cache-Control": "max-age=300", "X-Own": "yes"}
    for path in ("/sitemap-articles.xml", "/sitemap.css"):
        with closing(HTTPConnection("127.0.0.1", nginx)) as connection:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip", "Via": "1.1 cdn"})
            with connection.getresponse() as response:
                assert {name: response.getheader(name) for name in wanted} == wanted
