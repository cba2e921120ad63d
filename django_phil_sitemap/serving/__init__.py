"""Turns the name of a file into a response."""
