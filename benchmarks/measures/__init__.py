"""What each kind of row measures. A measure takes the bench and a key, and returns figures."""
