"""Calls the URL given as argument as a Kubernetes API server."""

import sys

from kubernetes import client

configuration = client.Configuration(host=sys.argv[1].rstrip("/"))
print(client.VersionApi(client.ApiClient(configuration)).get_code())
