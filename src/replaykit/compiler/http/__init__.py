"""HTTP requests as steps."""
