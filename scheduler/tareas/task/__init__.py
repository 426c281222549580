"""What a task is: its definition, the kinds of value in it, and what agents may put there."""
