"""From a file name to a response, the same way whether the site is live or built."""
