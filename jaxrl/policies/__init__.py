"""Policies, the distributions that they return, and ways to explore."""
