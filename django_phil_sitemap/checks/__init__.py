"""System checks. They make no query, since they also run before the first migrate."""

from django.core.checks import CheckMessage

from .providers import check_providers
from .settings import (
    check_production_settings,
    check_setting_names,
    check_setting_values,
    check_settings,
)
from .urls import check_base_urls, check_patterns


def check_project() -> list[CheckMessage]:
    messages = [*check_setting_names(), *check_setting_values()]
    # The other checks read the settings, so a wrong value would stop them.
    if not any(each.is_serious() for each in messages):
        messages += [*check_settings(), *check_base_urls(), *check_patterns(), *check_providers()]
    return messages


def check_deployment() -> list[CheckMessage]:
    return [] if any(check_setting_values()) else list(check_production_settings())
