"""What is stored: files, the manifests that name them, and their clean-up."""
