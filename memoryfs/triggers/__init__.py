"""Programs that mail starts: wakes, webhooks, `post_new_command` and `sendmail`."""
