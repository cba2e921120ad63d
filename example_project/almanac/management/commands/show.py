from django.core.management.base import BaseCommand, CommandError
from django.test import Client


class Command(BaseCommand):
    help = "Prints an address of the site as its view serves it."

    def add_arguments(self, parser):
        parser.add_argument("path")

    def handle(self, path, **options):
        response = Client().get(path, headers={"host": "localhost"})
        if response.status_code != 200:
            raise CommandError(f"{path} answered {response.status_code}.")
        self.stdout.write(response.content.decode())
