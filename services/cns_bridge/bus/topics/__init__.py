"""What the bus keeps about topics, and the rules for them. The transport delivers publications."""
