"""Workers: claim a run, replay its journal, and take it as far as it can go."""
