"""What is counted: spend, model calls and the audit trail."""
