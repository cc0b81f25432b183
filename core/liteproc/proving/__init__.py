"""Scenarios, crash tests, replays and the doctor. None of them changes stored state."""
