from modeltranslation.translator import TranslationOptions, register

from .models import Dish


@register(Dish)
class DishOptions(TranslationOptions):
    fields = ("slug",)
