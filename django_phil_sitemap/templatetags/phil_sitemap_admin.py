"""Filters for the admin page."""

import re

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString, mark_safe

register = template.Library()


@register.filter
def breakable(text: object) -> SafeString:
    """Lets a narrow screen break an address after a slash, rather than in the middle of a word."""
    parts = re.split(r"(?<=[/?&])(?!/)", str(text))
    return format_html_join(mark_safe("<wbr>"), "{}", ([part] for part in parts))
