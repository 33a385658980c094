"""What the commands share: their options, their errors and their output."""
