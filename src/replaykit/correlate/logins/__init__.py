"""Credentials, and the login that gives them."""
