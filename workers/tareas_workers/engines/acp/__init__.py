"""An outside agent, spoken to over the Agent Client Protocol."""
