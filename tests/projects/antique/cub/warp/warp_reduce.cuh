// Stands in for a copy of CUB 1, which is known by the texture reference in one of its iterators.
#error "this copy of CUB collides with the toolkit's"
