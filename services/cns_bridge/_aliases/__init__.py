"""The module paths of 0.2. This folder is joined to `cns_bridge.__path__`."""
