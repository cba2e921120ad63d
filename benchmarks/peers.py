"""Us beside the peers, on the same data in one run. Fails if two list different pages."""

import argparse
from functools import cache

from .runner import bench, duration, print_table

ICV, CONTRIB = "django-icv-sitemaps", "django.contrib.sitemaps"
# The work, our case, the peer, its case, and the floor. {last} and {page} name the last part.
WORK = [
    ("Build, `url_name`", "build Fast", ICV, "build_icv", 9),
    ("Build, `url_name`, two processes", "build Fast --parallel 2", ICV, "build_icv", 14),
    ("Build, `get_absolute_url()`", "build Unchanged", ICV, "build_icv", 1.3),
    ("Build, `get_absolute_url()`, two processes", "build Unchanged --parallel 2", ICV, "build_icv", 2.4),
    ("Build, plain provider", "build Plain", "xml-sitemap-writer", "build_writer", 1.3),
    ("Build, contrib class", "build contrib", "django-static-sitemaps", "build_static", 2.2),
    ("Live last part, `url_name`", "cold Fast {last}", CONTRIB, "cold none /contrib/{page}", 15),
    ("Live index, `url_name`", "cold Fast /sitemap.xml", CONTRIB, "cold none /contrib/sitemap.xml", 15),
    ("Live last part, `get_absolute_url()`", "cold Unchanged {last}", CONTRIB, "cold none /contrib/{page}", 3),
    ("Live index, `get_absolute_url()`", "cold Unchanged /sitemap.xml", CONTRIB, "cold none /contrib/sitemap.xml", 15),
    ("Live last part, contrib class", "cold contrib {last}", CONTRIB, "cold none /contrib/{page}", 1),
    ("Live index, contrib class", "cold contrib /sitemap.xml", CONTRIB, "cold none /contrib/sitemap.xml", 1),
    ("Live index, against a tuned class", "cold Fast /sitemap.xml", CONTRIB, "cold none /tuned/sitemap.xml", 0),
    ("Live part, four languages", "cold FourLanguages /sitemap-articles.xml", CONTRIB, "cold none /languages/sitemap-articles.xml", 35),
]  # fmt: skip


def compare(database, rows, runs):
    pages = -(-rows // 50_000)
    names = {
        "last": f"/sitemap-articles_{pages - 1}.xml",
        "page": f"sitemap-articles.xml?p={pages}",
    }
    with bench(database, rows) as site:
        measure = cache(lambda case: site.fresh(case.format(**names), runs))
        results = [
            (work, peer, floor, measure(us), measure(them)) for work, us, peer, them, floor in WORK
        ]
        site.fresh("build_icv")
        site.run("command Fast build_sitemaps")
        served = site.run("warm Fast /sitemap-articles_0.xml"), site.run("warm none icv")
    assert served[0]["queries"] == 0
    results.append(("Serve a built part", ICV, 1, *served))
    for work, _, _, us, them in results:
        assert us["listed"] == them["listed"] and us["listed"][0], (work, us, them)
    return results


def report(results):
    rows = []
    for work, peer, floor, us, them in results:
        ratio = them["seconds"] / us["seconds"]
        ours, theirs = (
            f"{duration(each['seconds'])}, {each['mib']:.0f} MiB" for each in (us, them)
        )
        verdict = f"{floor}x{' MISSED' * (ratio < floor)}" if floor else "none"
        rows.append([work, ours, peer, theirs, f"{ratio:.1f}x", verdict])
    print_table(["Work", "Ours", "Peer", "Theirs", "Ratio", "Floor"], rows)


def chart(results, title, path):
    from matplotlib import pyplot

    bars = {
        f"django_phil_sitemap: {work[7:].replace('`', '')}": us for work, _, _, us, _ in results[:4]
    }
    bars[ICV], bars["django-static-sitemaps"] = results[0][4], results[5][4]
    seconds = [each["seconds"] for each in bars.values()]
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(9, 2.8), layout="constrained")
    drawn = axes.barh(list(bars), seconds, color=["#0c7c59"] * 4 + ["#9aa4ad"] * 2)
    axes.bar_label(drawn, map(duration, seconds), padding=4)
    axes.set(title=title, xticks=[], xmargin=0.12)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgresql"])
    parser.add_argument("--rows", nargs="+", type=int, default=[200_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=3, help="How many runs each median is of.")
    parser.add_argument("--chart", help="Where to draw the largest SQLite build.")
    options = parser.parse_args()
    for database in options.databases:
        for rows in options.rows:
            print(f"{database}, {rows:,} rows\n")
            report(results := compare(database, rows, options.runs))
            if options.chart and (database, rows) == ("sqlite", max(options.rows)):
                chart(results, f"Building {rows:,} pages from SQLite", options.chart)
