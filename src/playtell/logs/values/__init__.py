"""Times, numbers, IDs and words, from the ways in which files write them."""
