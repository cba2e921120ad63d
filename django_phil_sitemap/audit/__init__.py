"""Checks a sitemap as a crawler meets it, and explains why an address is or is not in it."""
