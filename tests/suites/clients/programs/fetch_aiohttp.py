"""Fetches the URL given as argument."""

import asyncio
import sys

import aiohttp


async def main(url: str) -> None:
    async with aiohttp.ClientSession(trust_env=True) as session:
        print((await session.get(url)).status)


asyncio.run(main(sys.argv[1]))
