from django.contrib import admin

from .models import Constellation, Entry

admin.site.register([Constellation, Entry])
