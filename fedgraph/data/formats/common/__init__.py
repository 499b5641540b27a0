"""What the formats share: tables, pickles, files, frame numbers and the choice of a layout."""
