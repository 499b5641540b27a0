"""Finding the episodes of each activity in an uncut recording."""
