"""What a release is made of: its files, its image, and the check of that image."""
