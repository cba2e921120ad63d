import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand
from django.urls import reverse


class Command(BaseCommand):
    help = "Gives the example's superuser a new password, and says how to log in."

    def handle(self, **options):
        user, _ = User.objects.update_or_create(
            username="admin", defaults={"is_staff": True, "is_superuser": True}
        )
        password = secrets.token_hex(8)
        user.set_password(password)
        user.save()
        page = reverse("admin:django_phil_sitemap_sitemapstatus_changelist")
        self.stdout.write(f"Admin:    {settings.PHIL_SITEMAP_BASE_URL}{page}")
        self.stdout.write(f"Username: {user.username}")
        self.stdout.write(f"Password: {password}")
