"""The mail on disk, which is the truth, and keeping the catalog in step with it."""
