"""The kinds of scene, and how things are laid out in them."""
