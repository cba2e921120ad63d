from django_tenants.models import DomainMixin, TenantMixin


class Tenant(TenantMixin):
    auto_create_schema = False  # The test app has no migrations, so the tests make its tables.


class Domain(DomainMixin):
    pass


def base_urls():
    return [f"https://{each.domain}" for each in Domain.objects.order_by("domain")]
