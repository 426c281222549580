"""Schedules in words: text becomes tokens, tokens a `Phrase`, and a phrase a schedule."""
