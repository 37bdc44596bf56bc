"""Errors, settings, fan-out, caching and the interface that a paper offers."""
