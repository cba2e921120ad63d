"""What projects write: providers, and how their rows become pages."""
