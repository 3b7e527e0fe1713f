"""Jobs, as an asker and a handler see them."""
