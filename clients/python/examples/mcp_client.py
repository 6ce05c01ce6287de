"""Lists an MCP server's tools, and leaves none of its processes behind.

Usage: python mcp_client.py uvx mcp-server-time
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters, stdio_client

import nostray


@asynccontextmanager
async def connect(command: list[str]) -> AsyncIterator[tuple[ClientSession, nostray.Tree]]:
    # If this program dies, the server sees the end of its input and has two seconds to save.
    argv, tree = nostray.wrap(command, eof_wait=2)
    server = StdioServerParameters(command=argv[0], args=argv[1:])
    with tree:
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session, tree


async def main() -> None:
    async with connect(sys.argv[1:]) as (session, tree):
        for tool in (await session.list_tools()).tools:
            print(tool.name)
    print(tree.stop().verdict)


if __name__ == "__main__":
    asyncio.run(main())
