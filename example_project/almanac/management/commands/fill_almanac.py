from datetime import timedelta

from django.conf import settings
from django.contrib.flatpages.models import FlatPage
from django.core.management.base import BaseCommand
from django.utils import timezone
from django.utils.text import slugify

from ...models import Constellation, Entry

SKY = {
    "Orion": "winter",
    "Taurus": "winter",
    "Canis Major": "winter",
    "Lyra": "summer",
    "Cygnus": "summer",
}


class Command(BaseCommand):
    help = "Replaces the example's data."

    def handle(self, **options):
        for model in (Constellation, Entry, FlatPage):
            model.objects.all().delete()
        tonight = timezone.now().replace(minute=0, second=0, microsecond=0)
        for days, (name, season) in enumerate(SKY.items(), 3):
            updated = tonight - timedelta(days=days * 9)
            Constellation.objects.create(
                name=name, slug=slugify(name), season=season, updated_at=updated
            )
        Entry.objects.bulk_create(
            Entry(
                pk=night,
                title=f"Night {night}: {list(SKY)[night % len(SKY)]}",
                published=night != 13,
                observed_at=tonight - timedelta(days=120 - night, hours=1),
            )
            for night in range(1, 121)
        )
        about = FlatPage.objects.create(
            url="/about/",
            title="About",
            content="Notes on the night sky.",
            template_name="almanac/page.html",
        )
        about.sites.add(settings.SITE_ID)
