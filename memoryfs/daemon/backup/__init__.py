"""Backups: `snapshot` freezes the home, `archive` packs that, and `restoring` makes a new home."""
