"""Search: one notmuch database for each box, which only a child process touches."""
