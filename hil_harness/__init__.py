"""Real-time replay of recordings against generated C."""
