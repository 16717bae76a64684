"""Does it drive? Closed-loop scores on the synthetic track and on recordings, and training that earns them."""
