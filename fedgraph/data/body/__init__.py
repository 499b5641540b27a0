"""What a human body allows: checks of layouts and values, measurements, and the ranking of people."""
