"""The public functions, which join the engines as the commands and `cogsmith` offer them."""
