"""When jobs are due. Time is always an argument."""
