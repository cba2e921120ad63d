"""What is stored for a site, and the rules by which any number of writers share it."""
