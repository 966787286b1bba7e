"""The events, each with the rule that applies it."""
