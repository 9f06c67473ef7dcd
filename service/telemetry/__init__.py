"""What an operator sees: `logs` and `metrics`. `records` adds each request to both."""
