"""What several signals use."""
