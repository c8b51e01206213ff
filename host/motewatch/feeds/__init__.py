"""What other tools read: the alert log, metrics and whole tables. docs/feeds.md describes them."""
