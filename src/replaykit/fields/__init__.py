"""A message as a tree of addressed values, and the tree back to bytes."""
