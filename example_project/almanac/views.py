import random

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from .models import Constellation, Entry


def home(request):
    context = {"title": "The Almanac", "links": Constellation.objects.order_by("name")}
    return render(request, "almanac/page.html", context)


def constellation(request, slug):
    found = get_object_or_404(Constellation, slug=slug)
    return render(request, "almanac/page.html", {"title": found.name, "chart": found.slug})


def entry(request, pk):
    found = get_object_or_404(Entry, pk=pk, published=True)
    return render(request, "almanac/page.html", {"title": found.title})


def chart(request, slug):
    """A made-up star field, the same for one constellation each time."""
    place = random.Random(get_object_or_404(Constellation, slug=slug).name).randrange
    stars = "".join(f'<circle cx="{place(300)}" cy="{place(200)}" r="2"/>' for _ in range(20))
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="300" height="200">{stars}</svg>'
    return HttpResponse(svg, "image/svg+xml")
