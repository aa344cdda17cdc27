"""A class for each sequence, through a hidden path of states."""
