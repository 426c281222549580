"""A message and its layout, apart from any service."""
