"""What the server and the commands share. It imports only the standard library."""
