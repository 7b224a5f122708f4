"""What a fluid does to a body."""
