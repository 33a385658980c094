"""Agents' sessions: which box each one has, and what their clients' hooks are told."""
