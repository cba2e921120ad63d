from django_hosts import host

host_patterns = [
    host("docs", "tests.packages.hosts.docs.urls", name="docs"),
    host("www", "tests.urls", name="www"),
]
