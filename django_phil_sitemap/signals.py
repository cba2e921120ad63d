from django.dispatch import Signal

# Sent with `report` after a build has published.
sitemaps_built = Signal()
