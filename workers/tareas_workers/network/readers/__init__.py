"""Pages, feeds and PDFs as text. They run in a process of their own, so they import nothing of the worker."""
