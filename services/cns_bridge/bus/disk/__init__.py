"""What a home holds, and when its disk will be full. The poller keeps the samples, and anyone may read them."""
