"""Reads a queryset by key, and turns its rows into pages. It knows no sections or files."""
