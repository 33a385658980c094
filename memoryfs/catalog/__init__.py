"""The SQLite catalog that answers every lookup and listing. The only SQL on it is here."""
