"""What one browser shows. All of it runs on the server's thread, and none of it touches a simulation."""
