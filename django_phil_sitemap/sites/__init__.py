"""Which site is being rendered: its address, and how it is chosen."""
