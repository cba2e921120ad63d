"""Unchanged contrib classes over wide models with real add-ons, beside contrib's own view.

Fails if the two list different pages.
"""

import argparse
from statistics import geometric_mean

from ..runner import bench, duration, print_table, times

ROWS = 10_000
ADD_ONS = {
    "mptt": "django-mptt",
    "treebeard": "django-treebeard",
    "polymorphic": "django-polymorphic",
    "tracker": "`FieldTracker` of django-model-utils",
    "dirtyfields": "django-dirtyfields",
    "lifecycle": "django-lifecycle",
    "money": "django-money",
    "countries": "django-countries",
    "init": "Its own `__init__()`",
    "display": "A `cached_property` with `get_FOO_display()`",
    "tuples": "`values_list()`",
}
PLAIN = {
    "plain": "No add-on",
    "relation": "No add-on, through a relation",
    "branching": "No add-on, a method that branches",
}


def compare(site, section, runs):
    """The ratio, and the table's cells."""
    ours, theirs = (site.fresh(f"first_request {x} {section}", runs) for x in ("/", "/contrib/"))
    assert ours["listed"] == theirs["listed"], (section, ours, theirs)
    ratio = theirs["seconds"] / ours["seconds"]
    cells = [f"{duration(each['seconds'])}, {each['mib']:.0f} MiB" for each in (ours, theirs)]
    return ratio, [(ADD_ONS | PLAIN)[section], *cells, times(ratio)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS, help="Only the default is recorded.")
    parser.add_argument("--runs", type=int, default=3, help="How many runs each median is of.")
    options = parser.parse_args()
    title = f"Models with add-ons: a live file of {options.rows:,} pages, SQLite"
    print(title, end="\n\n", flush=True)
    with bench("sqlite", options.rows, "benchmarks.addons") as site:
        ratios, rows = zip(*(compare(site, each, options.runs) for each in ADD_ONS), strict=True)
        mean = ["The geometric mean of those", "", "", times(geometric_mean(ratios))]
        plain = [compare(site, each, options.runs)[1] for each in PLAIN]
    header = ["Model", "Ours", "Contrib's view", "Ratio"]
    print_table(header, [*rows, mean, *plain], title if options.rows == ROWS else None)
