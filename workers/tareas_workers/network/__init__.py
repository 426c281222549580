"""What a task may reach: the address rule, the sandbox's proxy, and `fetch`."""
