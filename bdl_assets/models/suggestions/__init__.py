"""Which experiments to run next."""
