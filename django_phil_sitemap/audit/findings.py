"""The kinds of finding, and the findings of one audit."""

from dataclasses import dataclass, field

ERROR, WARNING = "error", "warning"
EXAMPLES = 5

# Each code has a level, what was found, and what to do about it.
KINDS = {
    "unreadable": (ERROR, "The sitemap cannot be read", "Fix the cause, then run build_sitemaps."),
    "damaged": (ERROR, "Stored files are damaged", "Run build_sitemaps, which writes them again."),
    "empty-file": (
        ERROR,
        "Listed files have no pages",
        "See the log for the rows that were skipped.",
    ),
    "missing-section": (ERROR, "The build lacks registered sections", "Run build_sitemaps."),
    "old-build": (ERROR, "The build is old", "Check that the scheduled build_sitemaps runs."),
    "duplicate": (ERROR, "Pages are in more than one file", "List each page in one provider only."),
    "hreflang-self": (
        ERROR,
        "Pages are missing from their own alternates",
        "List every version, the page's own included, or use languages or self.translated().",
    ),
    "hreflang-return": (
        ERROR,
        "Alternates do not link back",
        "Give every version of a page the same alternates, and list them all.",
    ),
    "future-lastmod": (ERROR, "Dates are in the future", "Use the time of the page's last change."),
    "robots-forbidden": (ERROR, "robots.txt forbids pages", "Allow them, or stop listing them."),
    "robots-sitemap": (
        ERROR,
        "robots.txt forbids the sitemap's own files",
        "Add an Allow line for them: Google does not fetch a forbidden sitemap.",
    ),
    "robots-error": (ERROR, "robots.txt fails, which forbids all crawling", "Make it answer 200."),
    "sitemap-status": (
        ERROR,
        "Sitemap files do not answer 200",
        "Check the base URL, and that no other URL pattern or middleware takes their addresses.",
    ),
    "gzip": (
        ERROR,
        "Sitemap files fail for crawlers, which accept gzip",
        "Make your middleware leave alone a response that has a Content-Encoding.",
    ),
    "not-a-sitemap": (
        ERROR,
        "Addresses of sitemap files answer with something else",
        "Check that no other URL pattern takes them, and that no middleware changes their XML.",
    ),
    "nested-index": (
        ERROR,
        "The index lists another index, which search engines refuse",
        "Put its files in PHIL_SITEMAP_EXTRA_SITEMAPS instead, or name it in robots.txt.",
    ),
    "status": (ERROR, "Addresses do not answer 200", "Fix them, or stop listing them."),
    "redirect": (ERROR, "Addresses redirect", "List the address that they lead to."),
    "noindex": (ERROR, "Pages are marked noindex", "Remove the mark, or stop listing them."),
    "canonical": (ERROR, "Pages name another canonical address", "List the canonical address."),
    "compare-lost": (
        ERROR,
        "Plain Django gives pages that are not listed",
        "Ask explain_sitemap about one. If rows changed during the audit, run it again.",
    ),
    "compare-added": (
        ERROR,
        "Pages are listed that plain Django does not give",
        "Check that the provider gives the same pages each time, and that its queryset is ordered.",
    ),
    "compare-date": (
        ERROR,
        "Dates differ from plain Django's",
        "Check that a row's date does not depend on the rows before it.",
    ),
    "extra-not-found": (
        WARNING,
        "Django answers 404 for extra sitemaps",
        "Correct PHIL_SITEMAP_EXTRA_SITEMAPS, unless your web server serves them itself.",
    ),
    "hreflang-ignored": (
        WARNING,
        "Google ignores these language codes",
        "Use a two-letter language, with a two-letter region if any.",
    ),
    "robots-line": (
        WARNING,
        "robots.txt does not name the sitemap",
        "Add {% sitemap_line %} to its template, or use the robots_txt view.",
    ),
    "robots-unchecked": (
        WARNING,
        "Pages were not checked against robots.txt",
        "Install django-phil-sitemap[audit].",
    ),
    "missing-page": (
        WARNING,
        "Public pages are not in the sitemap",
        "List them, or mark them noindex. explain_sitemap tells why one is not listed.",
    ),
    "missing-unchecked": (
        WARNING,
        "Unlisted addresses were not fetched",
        "Raise --missing-limit, or see above why robots.txt could not be read.",
    ),
}


@dataclass
class Finding:
    code: str
    level: str
    message: str
    advice: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Audit:
    pages: int = 0
    files: int = 0
    fetched: int = 0
    compared: int = 0
    findings: dict[str, Finding] = field(default_factory=dict)

    def add(self, code: str, example: str) -> None:
        if code not in self.findings:
            self.findings[code] = Finding(code, *KINDS[code])
        finding = self.findings[code]
        finding.count += 1
        if len(finding.examples) < EXAMPLES:
            finding.examples.append(printable(example))

    def at(self, level: str) -> list[Finding]:
        found = (self.findings.get(code) for code in KINDS)
        return [finding for finding in found if finding and finding.level == level]


def printable(text: str) -> str:
    """Pages and errors can hold a terminal's control codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
