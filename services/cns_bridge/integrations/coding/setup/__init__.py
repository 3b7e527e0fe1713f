"""`cns setup`: puts a client's hooks, MCP server and permissions in its files, and takes them out again."""
