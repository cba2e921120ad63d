"""The error for a value that a sitemap cannot hold."""

_LONGEST_SHOWN = 120


class InvalidSitemap(ValueError):
    """A value that a sitemap cannot hold."""

    # The message without the value, so that the errors of one mistake can be counted together.
    rule = ""


def invalid(what: str, value: object, rule: str) -> InvalidSitemap:
    shown = repr(value[:_LONGEST_SHOWN] if isinstance(value, str) else value)
    if len(shown) > _LONGEST_SHOWN:
        shown = shown[: _LONGEST_SHOWN - len("...")] + "..."
    error = InvalidSitemap(f"Invalid {what} {shown}: {rule}.")
    error.rule = f"{what}: {rule}"
    return error
