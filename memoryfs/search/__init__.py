"""Search: a notmuch database for each box and one for all, which only a worker process touches."""
