"""The one learning loop, and what it records."""
