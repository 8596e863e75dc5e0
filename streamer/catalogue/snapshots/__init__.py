"""`load --snapshot`: files that hold all the products of one name."""
