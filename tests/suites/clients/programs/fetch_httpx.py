"""Fetches the URL given as argument."""

import sys

import httpx

print(httpx.get(sys.argv[1], timeout=5).status_code)
