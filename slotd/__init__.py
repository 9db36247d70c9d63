"""A local job scheduler in which every firing runs or says why it did not."""
