"""Redis, or the stand-in that `tareas up` brings: it tells workers which runs to look at."""
