"""What Tareas tells its channels, and what it hears from them."""
