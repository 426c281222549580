"""Beat: fires due tasks, publishes queued runs and recovers lost ones. Any number can run at once."""
