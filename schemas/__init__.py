"""What a valid request and reply are: pydantic models, array decoding and limits."""
