"""django-robots, set up as the manual says. It reads its settings once, so it gets a process."""

from ..manual import apply, block_with, follow_the_readme, run_with_rows


def test_its_robots_txt_names_our_index(project):
    follow_the_readme(project)
    project.write("settings.py", 'INSTALLED_APPS += ["django.contrib.sites", "robots"]', "a")
    templates = {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
    project.configure(SITE_ID=1, TEMPLATES=[templates])
    project.write("urls.py", 'urlpatterns += [path("robots.txt", include("robots.urls"))]', "a")
    apply(project, block_with("ROBOTS_SITEMAP_VIEW_NAME"))
    show = """
        from django.contrib.sites.models import Site
        Site.objects.update(domain="www.example.com")
        print(get("/robots.txt").text)
    """
    lines = run_with_rows(project, show).splitlines()
    assert "Sitemap: https://www.example.com/sitemap.xml" in lines
