"""Cuts sections into units and renders them, for the views and for every kind of build."""
