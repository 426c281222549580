"""`tareas up`: every process of an installation, on one machine."""
