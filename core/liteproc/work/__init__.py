"""Doing a task's work: handlers, commands and HTTP calls, with their logs and secrets."""
