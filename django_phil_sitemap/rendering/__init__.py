"""The only renderer: plans jobs and renders them, for the views and for every kind of build."""
