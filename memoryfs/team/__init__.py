"""A team that runs unattended: the operator, halts, tasks, held mail and reserved files."""
