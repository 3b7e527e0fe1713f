"""What a person sees of a bus and does to it, for the commands and the console alike. Nothing here prints."""
