"""The vocabulary that every stage shares: exchanges and an import's statistics."""
