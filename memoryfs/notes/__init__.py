"""Notes: the files in a box's memory/, and a version of each for every save."""
