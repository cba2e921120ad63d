"""Refreshes from many processes at once, beside builds, with a search engine on loopback."""

from ..engine import KEY, sent
from ..project import wait_until

EDITS = """
import random, sys, django
django.setup()
from django_phil_sitemap import refresh_sitemaps
from tests.testapp.models import Article
me = int(sys.argv[1])
rng, keys = random.Random(me), list(range(me + 1, 201, 4))
for step in range(40):
    key, slug = keys.pop(rng.randrange(len(keys))), f"p{me}-{step}"
    if step % 3 == 0:
        Article.objects.filter(pk=key).delete()
    elif step % 3 == 1:
        Article.objects.filter(pk=key).update(slug=slug)
    else:
        key = Article.objects.create(slug=slug).pk
    assert not (warnings := refresh_sitemaps(Article, key).sites[0].warnings), warnings
"""
# Builds stop while the edits go on, so that none of them hides a lost refresh.
BUILDS = """
import django
django.setup()
from django_phil_sitemap import build_sitemaps
from tests.testapp.models import Article
while Article.objects.filter(slug__startswith="p").count() < 80:
    build_sitemaps(repack=True)
"""
COMPARE = """
    import re
    from django.test import Client
    from tests.testapp.models import Article

    def locs(path):
        return re.findall("<loc>https://example.com(.*?)<", Client().get(path).content.decode())

    pages = [page for file in locs("/sitemap.xml") for page in locs(file)]
    assert sorted(pages) == sorted(row.get_absolute_url() for row in Article.objects.all())
    print(*pages)
"""


def test_no_change_is_lost_and_each_is_announced(project, engine):
    project.env["no_proxy"] = "*"
    project.write("settings.py", "DATABASES['default']['OPTIONS'] = {'timeout': 60}", "a")
    project.configure(
        ALLOWED_HOSTS=["*"],
        PHIL_SITEMAP_PER_FILE=20,
        PHIL_SITEMAP_INDEXNOW_KEY=KEY,
        PHIL_SITEMAP_INDEXNOW_ENDPOINT=engine.url,
    )
    project.fill(200)
    project.manage("build_sitemaps")
    before = set(project.python(COMPARE).stdout.split())
    processes = [project.start("-c", EDITS, str(n)) for n in range(4)]
    processes.append(project.start("-c", BUILDS))
    wait_until(lambda: None not in (ends := [p.poll() for p in processes]) or any(ends), 180)
    assert [process.poll() for process in processes] == [0] * 5, project.log()
    after = set(project.python(COMPARE).stdout.split())
    assert set(sent(engine)) == before ^ after
    project.manage("build_sitemaps", "--status")
