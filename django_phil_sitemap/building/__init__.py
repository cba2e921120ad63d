"""Builds, refreshes and the watcher, which all drive one Build for each site."""
