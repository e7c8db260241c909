"""The vocabulary that every stage shares: exchanges and the loss account."""
