"""Printing to a terminal and reading keys from it, for the commands and for `tareas up`."""
