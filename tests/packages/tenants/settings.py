from ...settings import *  # noqa: F403
from ...settings import DATABASES

SHARED_APPS = ["django_tenants", "django_phil_sitemap", "tests.packages.tenants"]
TENANT_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sites",
    "django.contrib.flatpages",
    "tests.testapp",
]
INSTALLED_APPS = SHARED_APPS + TENANT_APPS
DATABASES = {"default": {**DATABASES["default"], "ENGINE": "django_tenants.postgresql_backend"}}
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
MIDDLEWARE = ["django_tenants.middleware.main.TenantMainMiddleware"]
ROOT_URLCONF = "tests.packages.tenants.urls"
SITE_ID = 1
TENANT_MODEL = "tenants.Tenant"
TENANT_DOMAIN_MODEL = "tenants.Domain"
# With this, a connection trusts its own record of the schema, which is the harder case.
TENANT_LIMIT_SET_CALLS = True
PHIL_SITEMAP_BASE_URL = None
PHIL_SITEMAP_SITES = "tests.packages.tenants.models.base_urls"
