"""Who is told of mail, and when: the doorbell, claims, notices and the reply-loop guard."""
