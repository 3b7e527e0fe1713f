"""The compiled modules, built from cext/. Private: use them through `cns_bridge.protocol`."""
