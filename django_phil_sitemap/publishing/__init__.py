"""Builds: stored files, the manifests that name them, and what runs the jobs."""
