"""Who may call the service, and the log of who did."""
