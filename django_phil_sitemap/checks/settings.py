"""Checks of the settings."""

from difflib import get_close_matches

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ..conf import NAMES, PREFIX, conf, login_is_required
from ..protocol.limits import MAX_BYTES, MAX_ENTRIES
from ..sources.problems import Messages, message
from ..storage.store import PRIVATE_FOLDER, storage_options


def check_setting_names() -> Messages:
    known = [PREFIX + name.upper() for name in NAMES]
    for name in dir(settings):
        if name.startswith(("PHIL_SITEMAP", "PHILSITEMAP")) and name not in known:
            closest = get_close_matches(name, known, n=1, cutoff=0)[0]
            yield message("W001", f"{name} is not a setting.", f"Did you mean {closest}?")


def check_setting_values() -> Messages:
    for name in NAMES:
        try:
            getattr(conf, name)
        except ImproperlyConfigured as error:
            code = "E003" if name == "storage" else "E002"
            yield message(code, str(error), "Correct the setting, or remove it.")


def check_settings() -> Messages:
    """What is wrong with values that are each well formed."""
    for name, most in (("per_file", MAX_ENTRIES), ("max_bytes", MAX_BYTES)):
        if getattr(conf, name) > most:
            problem = f"{PREFIX}{name.upper()} is above the protocol's limit of {most:,}."
            yield message("E004", problem, "Lower it, or remove it.")
    if conf.sites and conf.base_url:
        problem = f"{PREFIX}BASE_URL is ignored, since {PREFIX}SITES is set."
        yield message("W005", problem, "Remove one of them.")
    if not conf.public and login_is_required():
        problem = "LoginRequiredMiddleware keeps the sitemap private, so crawlers cannot read it."
        yield message("W007", problem, f"Set {PREFIX}PUBLIC = True to open it to everyone.")
    if storage_options() is None:
        problem = "The project has no BASE_DIR, so build_sitemaps has nowhere to store a build."
        hint = 'Define STORAGES["sitemaps"], or BASE_DIR. Live sitemaps and --dry-run need neither.'
        yield message("W014", problem, hint)


def check_production_settings() -> Messages:
    if not conf.storage:
        problem = f"Built sitemaps go to BASE_DIR/{PRIVATE_FOLDER}, which is local to one machine."
        hint = 'If the site runs on several, or in containers, define STORAGES["sitemaps"].'
        yield message("W010", problem, hint)
    if not conf.base_url and not conf.sites:
        problem = "The site's address comes from the sites framework or from each request."
        yield message("W011", problem, f"Set {PREFIX}BASE_URL.")
