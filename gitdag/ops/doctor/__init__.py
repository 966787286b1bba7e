"""`doctor`: finding what is wrong, and repairing it without loss."""
