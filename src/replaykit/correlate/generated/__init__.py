"""Values that the client made itself: new names and ids, times and digests."""
