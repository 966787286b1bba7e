"""What a user asks for, shared by the commands and the board."""
