"""The sitemap protocol: addresses, values, names, limits and XML. Knows no Django."""
