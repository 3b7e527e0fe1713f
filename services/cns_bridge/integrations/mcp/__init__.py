"""The bus as an MCP server. Needs the `mcp` extra."""
