"""Clients of the systems of the hospital."""
