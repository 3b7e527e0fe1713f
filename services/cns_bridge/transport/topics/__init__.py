"""Publications, and the requests that agents make about topics."""
