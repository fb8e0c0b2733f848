"""The kinds of model: each is a folder behind one protocol, and the registry lists them."""
