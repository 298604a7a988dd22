"""Calls the URL given as argument as an AWS endpoint."""

import os
import sys

import boto3

# With these, it never asks a metadata service for credentials or a region.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
session = boto3.Session("dummy", "dummy", region_name="us-east-1")
print(session.client("sts", endpoint_url=sys.argv[1]).get_caller_identity())
