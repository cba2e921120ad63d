from django import template
from django.utils.safestring import mark_safe

from ..serving import files

register = template.Library()


@register.simple_tag(takes_context=True)
def sitemap_line(context: template.Context) -> str:
    """The "Sitemap:" line, for a project's own robots.txt template."""
    request = getattr(context, "request", None) or context.get("request")
    # A canonical address has no angle bracket or double quote, and robots.txt is not HTML.
    return mark_safe(files.sitemap_line(request))
