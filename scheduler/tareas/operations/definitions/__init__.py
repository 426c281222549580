"""What holds for a stored task, whichever interface or file it came through."""
