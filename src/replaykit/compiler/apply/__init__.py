"""The stage that rewrites each request."""
