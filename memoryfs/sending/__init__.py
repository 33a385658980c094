"""Sending: from a file in outbox/ to mail in every recipient's box, or to a refusal."""
