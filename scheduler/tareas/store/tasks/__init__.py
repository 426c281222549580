"""Tasks, with their chains, webhooks and states."""
