"""The kinds of finding, and the findings of one audit."""

from dataclasses import dataclass, field

ERROR, WARNING = "error", "warning"
EXAMPLES = 5

# Code: level, what was found, what to do.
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
    "status": (ERROR, "Addresses do not answer 200", "Fix them, or stop listing them."),
    "redirect": (ERROR, "Addresses redirect", "List the address that they lead to."),
    "noindex": (ERROR, "Pages are marked noindex", "Remove the mark, or stop listing them."),
    "canonical": (ERROR, "Pages name another canonical address", "List the canonical address."),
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
