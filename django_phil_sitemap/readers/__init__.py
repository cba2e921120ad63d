"""How each kind of provider is read: its problems, sections, jobs and rows."""
