"""Other schedulers. All but `launching` run in an environment of their own."""
