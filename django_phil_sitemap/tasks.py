"""Where Celery's autodiscover_tasks() looks. Other task queues look here too, without Celery."""

from importlib import import_module
from importlib.util import find_spec

if find_spec("celery"):
    import_module(".celery", __package__)
