"""The command `memoryfs mcp`. It imports the SDK only when run, as that takes about a second."""

import click


@click.command("mcp")
@click.option("--box", metavar="NAME", help="Act as this box instead of the session's.")
def command(box: str | None) -> None:
    """Serve mail and notes over MCP.

    It uses standard input and output. Clients without a shell start it themselves:

    \b
      {"mcpServers": {"memoryfs": {"command": "memoryfs", "args": ["mcp"]}}}
    """
    import anyio

    from .transport import serve

    anyio.run(serve, box)
