"""Search: one notmuch database for each box, which only a worker process touches."""
