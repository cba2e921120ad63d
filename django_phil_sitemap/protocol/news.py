"""Google's news extension."""

from dataclasses import dataclass
from datetime import date, timedelta

from .errors import invalid
from .times import check_time
from .values import check_hreflang, check_text

NEWS_LIFETIME = timedelta(days=2)


@dataclass(frozen=True, kw_only=True)
class News:
    """What makes a page a news article. Builds and views drop it after two days."""

    publication_name: str
    language: str
    publication_date: date
    title: str

    def __post_init__(self) -> None:
        vars(self).update(
            publication_name=check_text(self.publication_name, "publication_name"),
            language=_check_language(self.language),
            publication_date=check_time(self.publication_date, "publication_date"),
            title=check_text(self.title, "news title"),
        )


def _check_language(value: str) -> str:
    """Google takes a bare language, except for the two ways of writing Chinese."""
    language, *rest = check_hreflang(value).split("-")
    if language == "x":
        raise invalid("news language", value, "name a language")
    if language != "zh":
        return language
    return "zh-tw" if rest and rest[0] in ("Hant", "TW", "HK", "MO") else "zh-cn"
