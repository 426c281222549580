"""Works out what a `git push` would send, so that a person can see it and only that is sent."""
