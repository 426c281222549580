"""`writes`: a run's private view of its folder, what it changed there, and applying that."""
