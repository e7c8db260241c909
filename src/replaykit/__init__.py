"""Turn captured traffic into a sanitized, reviewable load test with a verdict for CI."""
