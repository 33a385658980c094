"""trio and the operating system: time slices, worker processes, syncs, programs and /proc."""
