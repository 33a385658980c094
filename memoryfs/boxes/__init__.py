"""Which boxes there are, and all else that state.db holds. The only SQL on state.db is here."""
