"""One run on one worker. Every attempt starts from the top, and skips what the journal already holds."""
