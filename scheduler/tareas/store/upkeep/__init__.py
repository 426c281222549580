"""Looking after the installation: its processes, backups and old history."""
