"""The error for a value that a sitemap cannot hold."""


class InvalidSitemap(ValueError):
    """A value that a sitemap cannot hold."""


def invalid(what: str, value: object, rule: str) -> InvalidSitemap:
    shown = repr(value[:200] if isinstance(value, str) else value)
    if len(shown) > 120:
        shown = shown[:117] + "..."
    return InvalidSitemap(f"Invalid {what} {shown}: {rule}.")
