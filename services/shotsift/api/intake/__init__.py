"""Takes requests to add and remove sources, and says how far they have got."""
