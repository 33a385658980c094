"""The command `memoryfs mcp`. It imports the SDK only when needed, as that takes about a second."""

import gc

import click


@click.command("mcp")
@click.option("--box", metavar="NAME", help="Act as this box instead of the session's.")
def command(box: str | None) -> None:
    """Serve mail and notes over MCP.

    It uses standard input and output. Clients without a shell start it themselves:

    \b
      {"mcpServers": {"memoryfs": {"command": "memoryfs", "args": ["mcp"]}}}
    """
    from .opening import Opening

    opening = Opening()
    if opening.answer_from_cache():
        gc.disable()  # Collecting while the SDK loads finds nothing, and the client is waiting.
        import anyio

        from .transport import serve

        gc.freeze()
        gc.enable()
        anyio.run(serve, box, opening)
