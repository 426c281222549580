"""Starting, ending and reading runs."""
