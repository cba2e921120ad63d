"""Facts about how the project is running."""

import sys

from django.conf import settings
from django.utils.module_loading import import_string


def under_test() -> bool:
    """Whether Django's test environment is set up. It has no public flag."""
    utils = sys.modules.get("django.test.utils")
    return hasattr(getattr(utils, "_TestState", None), "saved_data")


def login_is_required() -> bool:
    """Whether LoginRequiredMiddleware, or a subclass, is installed."""
    return any(
        base.__name__ == "LoginRequiredMiddleware"
        for path in settings.MIDDLEWARE
        for base in getattr(import_string(path), "__mro__", ())
    )
