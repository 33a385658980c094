"""How mail is written and read: RFC 5322, MIME, maildir names and the syntax of outbox/."""
