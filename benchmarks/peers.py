"""Us beside the peers, on the same data in one run. Fails if a tool lists the wrong pages."""

import argparse
from functools import cache
from typing import NamedTuple

from .runner import DATABASE_NAMES, bench, duration, print_table, times

ICV, STATIC, CONTRIB = "django-icv-sitemaps", "django-static-sitemaps", "django.contrib.sitemaps"
ROWS = 1_000_000


class Work(NamedTuple):
    name: str
    case: str
    peer: str
    peer_case: str


# {file} stands for the file in the middle of our index, and {page} for that of the peer's.
BUILDS = [
    Work("Build, `get_absolute_url()`", "build Unchanged", ICV, "build_icv"),
    Work("Build, contrib class", "build contrib", STATIC, "build_static"),
    Work("Build, `url_name`", "build Fast", ICV, "build_icv"),
]
WORK = [
    *BUILDS,
    Work("Build through a relation, up to 100,000 rows", "build Relation", ICV, "build_icv FiledArticle"),
    Work("The same for a model that needs instances", "build Instances", ICV, "build_icv FiledArticle"),
    Work("Build, `get_absolute_url()`, two processes", "build Unchanged --parallel 2", ICV, "build_icv"),
    Work("Build, plain provider", "build Plain", "xml-sitemap-writer", "build_writer"),
    Work("Live file, `get_absolute_url()`, by the page", "cold_file Unchanged {file}", CONTRIB, "cold_file none /contrib/{page}"),
    Work("Live file, contrib class, by the page", "cold_file contrib {file}", CONTRIB, "cold_file none /contrib/{page}"),
    Work("Live files, four languages, 10,000 rows", "cold_section FourLanguages /", CONTRIB, "cold_section none /languages/"),
    Work("Live index, against a class tuned with SQL", "cold_index Unchanged /sitemap.xml", CONTRIB, "cold_index none /tuned/sitemap.xml"),
    Work("The same for our reading of a contrib class", "cold_index contrib /sitemap.xml", CONTRIB, "cold_index none /tuned/sitemap.xml"),
]  # fmt: skip
SERVING = Work("Serve a built file", "warm Fast {file}", ICV, "warm none icv")


def compare(site, rows, runs):
    """Our figures and the peer's, for each work."""

    @cache
    def measure(case):
        if "{file}" in case:
            site.clear()
            case = case.format(file=site.run(f"middle {case.split()[1]}")["path"])
        page = f"sitemap-articles.xml?p={rows // 100_000 + 1}"
        return site.fresh(case.format(page=page), runs, seconds=4 * rows / ROWS)

    # The peer's build comes first, so that what it left can be served without a second one.
    measure("build_icv")
    theirs = site.run(SERVING.peer_case)
    site.run("command Fast build_sitemaps")
    ours = site.run(SERVING.case.format(file=site.run("middle Fast")["path"]))
    assert ours["queries"] == 0 and ours["listed"][0] and theirs["listed"][0]
    results = {work: (measure(work.case), measure(work.peer_case)) for work in WORK}
    for work, (us, them) in results.items():
        if not work.case.startswith(("cold_file", "cold_index")):
            assert us["listed"] == them["listed"] and us["listed"][0], (work, us, them)
    return results | {SERVING: (ours, theirs)}


def cost(result):
    return result["seconds"] / result.get("pages", 1)


def figures(result):
    pages = f" for {result['pages']:,} pages" if "pages" in result else ""
    return f"{duration(result['seconds'])}{pages}, {result['mib']:.0f} MiB"


def report(results, record_as):
    rows = []
    for work, (us, them) in results.items():
        ratio = times(cost(them) / cost(us))
        rows.append([work.name, figures(us), work.peer, figures(them), ratio])
    print_table(["Work", "Ours", "Peer", "Theirs", "Ratio"], rows, record_as)


def chart(results, title, path):
    from matplotlib import pyplot

    ours = {f"django_phil_sitemap: {w.name[7:].replace('`', '')}": results[w][0] for w in BUILDS}
    theirs = {work.peer: results[work][1] for work in BUILDS}
    seconds = [each["seconds"] for each in (ours | theirs).values()]
    colours = ["#0c7c59"] * len(ours) + ["#9aa4ad"] * len(theirs)
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "stable"})
    figure, axes = pyplot.subplots(figsize=(9, 2.5), layout="constrained")
    drawn = axes.barh([*ours, *theirs], seconds, color=colours)
    axes.bar_label(drawn, map(duration, seconds), padding=4)
    axes.set(title=title, xticks=[], xmargin=0.12)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=DATABASE_NAMES, default=[*DATABASE_NAMES])
    parser.add_argument("--rows", type=int, default=ROWS, help="Only the default is recorded.")
    parser.add_argument("--runs", type=int, default=3, help="The fewest runs for each median.")
    parser.add_argument("--chart", help="Where to draw the SQLite builds.")
    options = parser.parse_args()
    recorded = options.rows == ROWS
    drawing = options.chart or (recorded and "docs/build-times.svg")
    for database in options.databases:
        title = f"Beside the peers: {DATABASE_NAMES[database]}, {options.rows:,} rows"
        print(title, end="\n\n", flush=True)
        with bench(database, options.rows) as site:
            results = compare(site, options.rows, options.runs)
        report(results, title if recorded else None)
        if drawing and database == "sqlite":
            chart(results, f"Building {options.rows:,} pages from SQLite", drawing)
