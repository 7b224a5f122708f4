"""Which surfaces come close during a move, and how much of the move is free."""
