"""What stands in scenes."""
