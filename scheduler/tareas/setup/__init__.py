"""From an installed program to a running service: `tareas init`, `tareas service` and `tareas open`."""
