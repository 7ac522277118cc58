"""Design batches, reduced to one small summary that can be added to another."""
