"""Checks a sitemap as the views serve it, for what a search engine would report days later."""
